/* Runs a tokdyno command through the library, and reads one number from its result.
 *
 *     decode_speed predict|bench|profile MODEL.gguf [FLAGS] */
#include <tokdyno/tokdyno.h>

#include <stdio.h>

int main(int count, char **arguments) {
    tokdyno_error error;
    tokdyno_request *request = tokdyno_request_new(count > 1 ? arguments[1] : "", &error);
    bool understood = request && tokdyno_request_add(request, (size_t)count - 2,
                                                     (const char *const *)arguments + 2, &error);
    tokdyno_result *result = understood ? tokdyno_run(request, &error) : NULL;
    double speed = 0;
    bool found = result && (tokdyno_result_number(result, "results.0.decode_tok_s.value", &speed) ||
                            tokdyno_result_number(result, "results.0.phases.2.tok_s", &speed));
    if (found) {
        printf("%.1f tokens a second\n", speed);
    } else {
        fprintf(stderr, "%s\n", result ? "there is no decode speed" : error.message);
    }
    tokdyno_result_free(result);
    tokdyno_request_free(request);
    return found ? 0 : 1;
}
