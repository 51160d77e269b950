/* Lets neighbouring rows that differ only in -p, -n and -d share one loaded model, so that it loads
 * once and each depth is filled from the one before. */
#pragma once

#include "measure/suite.h"

/* The model that the row before left loaded, if it suits, or else a new one. Sets the row's `n_ctx`
 * to the context that it really has. */
bool td_take_shared_model(td_suite *suite, td_loaded *loaded, tokdyno_error *error);

/* Keeps the model for the next row if that can use it, and unloads it otherwise. */
void td_leave_shared_model(td_suite *suite, td_loaded *loaded);
