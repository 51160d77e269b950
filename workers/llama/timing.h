/* Times the units that `plan` has listed, on stand-in weights. */
#pragma once

#include "protocol.h"

json_t *handle_time(const json_t *request, tokdyno_error *error);
