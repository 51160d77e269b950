/* Sample texts, written for tokdyno. */
#pragma once

extern const char TD_PROSE[];
extern const char TD_CODE[];
extern const char TD_CJK[];
extern const char TD_EMOJI[];

/* A prompt that asks for a long answer. */
extern const char TD_QUESTION[];
