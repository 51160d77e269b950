#pragma once

/* Where the workers were built or installed. */
extern const char TD_WORKERS_HOME[];
