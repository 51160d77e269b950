/* Writes a shape as a GGUF file with random weights, and a vocabulary that can read any text. */
#pragma once

#include "protocol.h"

/* The request has `model`, `path` and perhaps `header_only`. The file is on disk at the reply. */
json_t *handle_write(const json_t *request, tokdyno_error *error);
