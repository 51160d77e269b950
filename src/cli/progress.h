/* One line of progress on standard error, where that is a terminal. */
#pragma once

#include <tokdyno/tokdyno.h>

void show_progress_of(tokdyno_request *request);
void erase_progress(void);

/* 0 for what is no terminal. */
int terminal_columns(int descriptor);

/* Whether it is a terminal that can erase what it has shown. */
bool can_redraw(int descriptor);
