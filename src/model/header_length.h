/* Finds where a GGUF header ends, from as much of the file's start as there is. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { TD_HEADER_GOES_ON = 0, TD_NOT_A_HEADER = -1 };

int64_t td_gguf_header_length(const char *bytes, size_t count);
