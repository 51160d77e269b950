/* Times a matrix product on any device, through ggml's public API alone. With one token it shows
 * the device's bandwidth, and with many its arithmetic. */
#pragma once

#include "protocol.h"

json_t *handle_matmul(const json_t *request, tokdyno_error *error);
