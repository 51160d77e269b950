#include "serving/prompt_list.h"

#include <string.h>
#include <strings.h>

static bool is_json_lines(const char *path, const char *text) {
    const char *dot = strrchr(path, '.');
    return *path && ((dot && (strcasecmp(dot, ".jsonl") == 0 || strcasecmp(dot, ".ndjson") == 0)) ||
                     td_starts_with(text + strspn(text, " \t\r\n"), "{\""));
}

/* What is wrong with a line, or NULL. */
static const char *fault_of(const json_t *entry, const char *api) {
    const json_t *messages = td_json_at(entry, "messages");
    if (messages && strcmp(api, "chat") != 0) {
        return "has messages, which only --api chat takes";
    }
    bool sound = json_array_size(messages) > 0;
    TD_EACH (message, messages) {
        sound &= *td_json_text(message, "role") != '\0';
    }
    if (messages ? !sound : !*td_json_text(entry, "prompt")) {
        return "has neither a text in 'prompt' nor a list of 'messages' with roles";
    }
    return td_json_at(entry, "max_tokens") && td_json_int(entry, "max_tokens") < 1
               ? "has a max_tokens that is not a whole number above 0"
               : NULL;
}

json_t *td_list_prompts(const td_job *job, const char *api, tokdyno_error *error) {
    const char *path = td_json_text(job->request->values, "prompt_file");
    const char *text = json_string_value(job->prompt);
    if (!is_json_lines(path, text)) {
        return json_pack("[{sO}]", "prompt", job->prompt);
    }
    json_t *prompts = json_array();
    for (size_t line = 1; *text; line++) {
        size_t length = strcspn(text, "\r\n");
        json_t *entry = json_loadb(text, length, JSON_DECODE_ANY, NULL);
        entry = json_is_string(entry) ? json_pack("{so}", "prompt", entry) : entry;
        const char *fault = entry ? fault_of(entry, api) : "is not one JSON value";
        if (fault && strspn(text, " \t") < length) {
            json_decref(entry);
            json_decref(prompts);
            return TD_FAIL_NULL(error, TOKDYNO_ERROR_INPUT,
                                "line %zu of %s %s; write each as {\"prompt\": \"...\"}", line,
                                path, fault);
        }
        json_array_append_new(prompts, entry);
        text += length;
        text += td_starts_with(text, "\r\n") ? 2 : *text != '\0';
    }
    if (json_array_size(prompts) == 0) {
        json_decref(prompts);
        return TD_FAIL_NULL(error, TOKDYNO_ERROR_INPUT,
                            "%s has only blank lines; put the prompts in it", path);
    }
    return prompts;
}
