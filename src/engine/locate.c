#include "engine/locate.h"

#include "core/text.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#define WORKER_PREFIX "tokdyno-worker-"

static void find_workers_folder(td_text *folder) {
    const char *chosen = getenv("TOKDYNO_WORKERS");
    if (chosen && *chosen) {
        td_text_add(folder, "%s", chosen);
        return;
    }
    char link[PATH_MAX] = "/proc/self/exe";
#ifdef __APPLE__
    _NSGetExecutablePath(link, &(uint32_t){sizeof link});
#endif
    char program[PATH_MAX];
    if (realpath(link, program)) {
        td_text_add_bytes(folder, program, (size_t)(td_base_name(program) - program));
    }
    td_text_add(folder, "workers");
    /* Another program that links the library has no workers beside it. */
    if (folder->failed || access(folder->data, F_OK) != 0) {
        folder->length = 0;
        td_text_add(folder, "%s", BUILT_WORKERS);
    }
}

static void explain_missing(const char *engine, const char *folder, tokdyno_error *error) {
    td_text names = {0};
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (td_starts_with(entry->d_name, WORKER_PREFIX)) {
            td_text_add(&names, "%s%s", names.length ? ", " : "",
                        entry->d_name + strlen(WORKER_PREFIX));
        }
    }
    if (listing) {
        closedir(listing);
    }
    if (names.length > 0) {
        td_error_set(error, TOKDYNO_ERROR_USAGE,
                     "there is no engine '%s'; use one of %s,  or add a llama.cpp of your own with "
                     "'make engine'",
                     engine, names.data);
    } else {
        td_error_set(error, TOKDYNO_ERROR_RUNTIME,
                     "there are no workers in %s; run make, or set TOKDYNO_WORKERS to their folder",
                     folder);
    }
    free(td_text_finish(&names));
}

bool td_engine_locate(const char *engine, char path[PATH_MAX], tokdyno_error *error) {
    if (strchr(engine, '/')) {
        snprintf(path, PATH_MAX, "%s", engine);
        return access(path, X_OK) == 0 ||
               TD_FAIL(error, TOKDYNO_ERROR_USAGE,
                       "%s is not a program that can be run; give --engine a worker or its name",
                       engine);
    }
    td_text text = {0};
    find_workers_folder(&text);
    char *folder = td_text_finish(&text);
    if (!folder) {
        return TD_FAIL(error, TD_NO_MEMORY);
    }
    snprintf(path, PATH_MAX, "%s/" WORKER_PREFIX "%s", folder, engine);
    bool found = access(path, X_OK) == 0;
    if (!found) {
        explain_missing(engine, folder, error);
    }
    free(folder);
    return found;
}
