/* Loads real weights and times real inference, through llama.cpp's public API alone. */
#pragma once

#include "protocol.h"

json_t *handle_load(const json_t *request, tokdyno_error *error);
json_t *handle_run(const json_t *request, tokdyno_error *error);
json_t *handle_unload(const json_t *request, tokdyno_error *error);
