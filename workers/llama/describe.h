/* What this engine is, and which devices it sees. */
#pragma once

#include "protocol.h"

/* Loads back ends that are plug-ins, from the engine's own folders. */
void load_back_ends(void);

json_t *handle_describe(const json_t *request, tokdyno_error *error);
