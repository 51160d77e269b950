/* Model shapes that need no file. */
#pragma once

#include "core/error.h"
#include "core/json.h"

#define TD_DEFAULT_MODEL "llama-3.2-1b"

bool td_builtin_exists(const char *id);

/* `quant` is "" for the default. */
json_t *td_builtin_source(const char *id, const char *quant, tokdyno_error *error);

/* A model that takes milliseconds to run, for checking an engine. */
json_t *td_builtin_tiny_source(void);
