/* Runs a command as a program that has set its locale would, and prints it in each format. */
#include <tokdyno/tokdyno.h>

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, const char **arguments) {
    setlocale(LC_ALL, "");
    printf("%.1f\n", 0.5);
    tokdyno_request *request = tokdyno_request_new(arguments[1], NULL);
    tokdyno_result *result = tokdyno_request_add(request, (size_t)count - 2, arguments + 2, NULL)
                                 ? tokdyno_run(request, NULL)
                                 : NULL;
    int status = result ? EXIT_SUCCESS : EXIT_FAILURE;
    for (const char *const *format = (const char *[]){"text", "json", "csv", NULL};
         result && *format; format++) {
        char *text = tokdyno_result_render(result, *format, NULL);
        fputs(text, stdout);
        free(text);
    }
    tokdyno_result_free(result);
    tokdyno_request_free(request);
    return status;
}
