/* Answers questions about this machine in a thread, one at a time, since two would spoil each
 * other's timings. */
#pragma once

#include "server/calculator.h"

typedef struct td_rehearser td_rehearser;

td_rehearser *td_new_rehearser(void);

/* Does not wait for a rehearsal, and leaves its memory to the end of the process. */
void td_free_rehearser(td_rehearser *rehearser);

/* Takes over `question`. Returns its new document if it was answered lately. Otherwise starts on it
 * if it can, and sets `*progress` to a new {state, activity, fraction}. Only a failure has neither.
 */
json_t *td_rehearser_ask(td_rehearser *rehearser, td_question *question, json_t **progress,
                         tokdyno_error *error);
