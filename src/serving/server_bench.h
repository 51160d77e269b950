/* bench on an OpenAI-compatible server. */
#pragma once

#include "job/job.h"

bool td_server_row(td_job *job, td_row *row, tokdyno_error *error);

/* Where a goal was given, sets the document's `highest_loads`. */
void td_find_highest_loads(json_t *document);
