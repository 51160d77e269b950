#include "cli/help.h"

#include "model/builtin.h"

enum { HELP_COLUMN = 32 };

void print_overview(FILE *out) {
    fputs("tokdyno tells how a model will run on this machine.\n\nusage:\n", out);
    for (const td_command *command = TD_COMMANDS; command->name; command++) {
        fprintf(out, "  tokdyno %-8s%-13s%s\n", command->name, command->operands, command->summary);
    }
    fputs("  tokdyno COMMAND --help       list the command's flags\n"
          "  tokdyno --version\n\n"
          "MODEL is a GGUF file or its folder, hf:OWNER/REPO[:QUANT], or ollama:NAME[:TAG].\n"
          "predict needs only its header, and also knows a shape that needs no file:\n\n"
          "  tokdyno predict " TD_DEFAULT_MODEL "\n",
          out);
}

static void print_option(FILE *out, const td_option *option) {
    int width = fprintf(out, "  %s%s%s %s", option->short_name ? option->short_name : "",
                        option->short_name ? ", " : "", option->long_name,
                        option->value ? option->value : "");
    if (width >= HELP_COLUMN) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s", HELP_COLUMN - width, "", option->help);
    if (option->fallback) {
        fprintf(out, " (default: %s)", option->fallback);
    }
    fputc('\n', out);
}

static void print_options(FILE *out, const td_command *command, bool settings) {
    for (const td_option *option = TD_OPTIONS; option->key; option++) {
        if (option->commands & command->id && (option->use == TD_SETTING) == settings) {
            print_option(out, option);
        }
    }
}

void print_command_help(FILE *out, const td_command *command) {
    fprintf(out, "usage: tokdyno %s %s%s[FLAGS]\n%s\n\n", command->name, command->operands,
            *command->operands ? " " : "", command->summary);
    if (command->id & (TD_RUNS_MODELS | TD_MACHINE)) {
        fputs("Settings. Each takes a list (1,2,4) or a range (1-4, 0-512+128, 1-8*2), and every\n"
              "combination gives one result.\n",
              out);
        print_options(out, command, true);
        fputs("\nOther flags\n", out);
    }
    print_options(out, command, false);
}
