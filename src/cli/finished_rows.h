/* The rows of a sweep that is still running. JSON Lines are printed as they finish. Any other
 * format is kept ready, and printed if a signal ends the run. */
#pragma once

#include <tokdyno/tokdyno.h>

void show_finished_rows_of(tokdyno_request *request, const char *format);

/* Call it when the run has ended. Returns how many results have been printed. */
size_t stop_showing_rows(void);
