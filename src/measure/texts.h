/* Sample texts, written for tokdyno. */
#pragma once

extern const char TD_PROSE[];
