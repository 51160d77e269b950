/* Takes folders, addresses, user names and keys out of text that others will see. */
#pragma once

#include "core/json.h"

/* A new array of this user's names and keys. */
json_t *td_list_secrets(void);

/* A new string. A path keeps its last part. */
json_t *td_scrub(const char *text, const json_t *secrets);
