/* How much memory the engine would allocate, asked of the engine itself. */
#pragma once

#include "hollow.h"
#include "protocol.h"

json_t *handle_open(const json_t *request, tokdyno_error *error);
json_t *handle_size(const json_t *request, tokdyno_error *error);

/* The model of the last `open`, or NULL with the error set. */
hollow_model *opened_model(tokdyno_error *error);
