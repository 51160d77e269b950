/* Gets the header of a listed file, {path, size}, and hardly a byte more. */
#pragma once

#include "core/json.h"
#include "hub/http.h"

/* Returns a descriptor of a nameless file, which child processes inherit, or -1. */
int td_fetch_header(td_http *http, const td_hub_address *address, const json_t *file,
                    tokdyno_error *error);
