/* Times encoding and decoding one text. */
#pragma once

#include "core/error.h"
#include "core/json.h"

json_t *handle_tokenize(const json_t *request, tokdyno_error *error);
