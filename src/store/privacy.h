/* The history holds prompts, and it and the cache name the user's files. */
#pragma once

#include <stdbool.h>

/* Takes away other users' access to a database, to SQLite's files beside it, and to its folder if
 * that is tokdyno's alone. With `create`, first makes the folder and an empty file where there is
 * none. What fails here shows when the database is opened. */
void td_make_database_private(const char *path, bool create);
