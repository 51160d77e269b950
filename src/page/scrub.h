/* Takes folders, addresses, user names and keys out of text that others will see. */
#pragma once

#include "core/json.h"

/* A new array of this user's names and keys. */
json_t *td_list_secrets(void);

/* Adds the hosts of a URL, or of a list of HOST:PORT. */
void td_add_secret_hosts(json_t *secrets, const char *addresses);

/* A new string. A path keeps its last part. */
json_t *td_scrub(const char *text, const json_t *secrets);
