#include "model/source.h"

#include "core/option_value.h"
#include "core/text.h"
#include "model/builtin.h"
#include "model/sniff.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What browsers and download tools add to the name of an unfinished file. */
static const char *const PARTIAL_SUFFIXES[] = {
    "", ".part", ".partial", ".crdownload", ".download", ".downloadInProgress", ".incomplete"};

typedef struct {
    int stem_length;
    int number, count;
} shard_name;

/* NAME-00002-of-00003.gguf. A name of any other form is shard 1 of 1. */
static shard_name parse_shard_name(const char *path) {
    static const char FORM[] = "-#####-of-#####.gguf";
    shard_name single = {0, 1, 1};
    const char *start = td_base_name(path);
    for (; *start; start++) {
        size_t i = 0;
        while (FORM[i] &&
               (FORM[i] == '#' ? start[i] >= '0' && start[i] <= '9' : start[i] == FORM[i])) {
            i++;
        }
        if (!FORM[i]) {
            shard_name name = {(int)(start - path), (int)strtol(start + 1, NULL, 10),
                               (int)strtol(start + strlen("-#####-of-"), NULL, 10)};
            return name.number >= 1 && name.number <= name.count ? name : single;
        }
    }
    return single;
}

static bool find_shard(const char *given, shard_name name, int number, char path[PATH_MAX],
                       tokdyno_error *error) {
    if (number == name.number) {
        snprintf(path, PATH_MAX, "%s", given);
        return true;
    }
    int length = snprintf(path, PATH_MAX, "%.*s-%05d-of-%05d.gguf", name.stem_length, given, number,
                          name.count);
    for (size_t i = 0; i < TD_COUNT(PARTIAL_SUFFIXES) && length < PATH_MAX; i++) {
        snprintf(path + length, (size_t)(PATH_MAX - length), "%s", PARTIAL_SUFFIXES[i]);
        if (access(path, F_OK) == 0) {
            return true;
        }
    }
    return TD_FAIL(
        error, TOKDYNO_ERROR_INPUT,
        "shard %d of %d is missing; download %.*s (its first 20 MB are enough to predict)", number,
        name.count, length, path);
}

static json_t *source_from_file(const char *given, tokdyno_error *error) {
    if (!td_sniff_gguf(given, error)) {
        return NULL;
    }
    shard_name name = parse_shard_name(given);
    json_t *files = json_array();
    for (int number = 1; number <= name.count; number++) {
        char path[PATH_MAX];
        if (!find_shard(given, name, number, path, error) || !td_sniff_gguf(path, error) ||
            json_array_append_new(files, td_option_string(path, error)) != 0) {
            json_decref(files);
            return NULL;
        }
    }
    return json_pack("{so so}", "name", td_json_new_text(td_base_name(td_json_text(files, "0"))),
                     "files", files);
}

static bool has_model_suffix(const char *name) {
    bool found = false;
    for (size_t i = 0; i < TD_COUNT(PARTIAL_SUFFIXES); i++) {
        char suffix[32];
        snprintf(suffix, sizeof suffix, ".gguf%s", PARTIAL_SUFFIXES[i]);
        found |= td_ends_with(name, suffix);
    }
    return found;
}

static int is_first_of_model(const struct dirent *entry) {
    return has_model_suffix(entry->d_name) && entry->d_name[0] != '.' &&
           !strstr(entry->d_name, "mmproj") && parse_shard_name(entry->d_name).number == 1;
}

static json_t *source_from_folder(const char *folder, tokdyno_error *error) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_first_of_model, alphasort);
    json_t *source = NULL;
    if (count == 1) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s%s%s", folder, td_ends_with(folder, "/") ? "" : "/",
                 entries[0]->d_name);
        source = source_from_file(path, error);
    } else if (count > 1) {
        td_error_set(error, TOKDYNO_ERROR_INPUT, "the folder %s holds %d models; name one, like %s",
                     folder, count, entries[0]->d_name);
    } else {
        td_error_set(
            error, TOKDYNO_ERROR_INPUT,
            "the folder %s holds no GGUF model, or lacks its first shard; name a .gguf file",
            folder);
    }
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free(entries);
    return source;
}

json_t *td_model_source(const char *model, const char *quant, tokdyno_error *error) {
    struct stat status;
    bool exists = stat(model, &status) == 0;
    if (!exists && td_builtin_exists(model)) {
        return td_builtin_source(model, quant, error);
    }
    if (!exists && strchr(model, ':')) {
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_INPUT,
                            "'%s' is not a local file, and tokdyno fetches none; download the GGUF "
                            "file, or for predict its first 20 MB",
                            model);
    }
    if (!exists && !strchr(model, '/') && !strstr(model, ".gguf")) {
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_INPUT,
                            "'%s' is neither a file nor a built-in model; give the path of a GGUF "
                            "file, or try " TD_DEFAULT_MODEL,
                            model);
    }
    if (exists && *quant) {
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_USAGE,
                            "--quant is for built-in models, and %s has its own; leave it out",
                            model);
    }
    return exists && S_ISDIR(status.st_mode) ? source_from_folder(model, error)
                                             : source_from_file(model, error);
}
