/* What a model needs on each device, and whether that is there. */
#pragma once

#include "job/job.h"

/* Sets the row's `memory` and `fit`. `opened` is the worker's reply to `open`. Returns the new
 * array of what each device holds and reads, as the worker's `size` lists it. */
json_t *td_predict_memory(td_job *job, td_row *row, td_worker *worker, const json_t *opened,
                          tokdyno_error *error);
