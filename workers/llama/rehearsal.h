/* Lists the work in steps of the open model, and times it on stand-in weights. A unit of work is
 * a whole step or one of its operations. The parent decides which to time, and how often. */
#pragma once

#include "protocol.h"

json_t *handle_plan(const json_t *request, tokdyno_error *error);
json_t *handle_time(const json_t *request, tokdyno_error *error);
