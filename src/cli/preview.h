/* Shows a table on the terminal while it is still being refined. */
#pragma once

#include <tokdyno/tokdyno.h>

/* Does nothing unless standard output is a terminal. */
void show_previews_of(tokdyno_request *request);

void erase_preview(void);
