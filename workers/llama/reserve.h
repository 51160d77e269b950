/* What a device takes besides the engine's buffers: its pool, its matrix library, its kernels. They
 * allocate at first use, so only a real step shows them. */
#pragma once

#include "protocol.h"

#include <llama.h>

/* Runs a prefill and a decode of the open model on stand-ins, and reads each device around them. */
json_t *handle_reserve(const json_t *request, tokdyno_error *error);

/* What the loaded model takes on each device, by the engine's count and by the device's own, and on
 * the host besides the mapped pages of the file at `path`. */
json_t *handle_memory(const json_t *request, tokdyno_error *error);
