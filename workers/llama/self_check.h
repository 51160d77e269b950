/* Rehearsal leans on behaviour that llama.cpp does not document. This tries it on a tiny model. */
#pragma once

#include "protocol.h"

json_t *handle_check(const json_t *request, tokdyno_error *error);
