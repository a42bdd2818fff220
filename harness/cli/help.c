#include "cli/help.h"

#include <string.h>

const kz_command *kz_next_command(const kz_command *last) {
    const kz_command *next = NULL;
    for (const kz_command *const *at = kz_commands; *at; at++)
        if ((!last || (*at)->order > last->order) && (!next || (*at)->order < next->order))
            next = *at;
    return next;
}

void kz_print_overview(FILE *out) {
    fputs("kzoo verifies GPU kernels, times them, and keeps the results.\n"
          "\nUsage: kzoo COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n",
          out);
    for (const kz_command *command = kz_next_command(NULL); command;
         command = kz_next_command(command))
        fprintf(out, "  %-12s %s\n", command->name, command->summary);
    fputs("\n`kzoo COMMAND --help` gives a command's options, with examples.\n"
          "\nExit status:\n"
          "  0  all is well\n"
          "  1  a kernel is wrong, crashed, timed out or regressed\n"
          "  2  a bad command line or input file\n"
          "  3  the environment failed, or every case was skipped\n",
          out);
}

/* The harness knows no op by name, so the examples borrow the registry's. */
static void print_examples(const char *text, const kz_op *op) {
    for (; *text; text++) {
        if (op && strncmp(text, "FAMILY", strlen("FAMILY")) == 0) {
            fputs(op->family, stdout);
            text += strlen("FAMILY") - 1;
        } else if (op && strncmp(text, "OP", strlen("OP")) == 0) {
            fputs(op->name, stdout);
            text += strlen("OP") - 1;
        } else {
            putchar(*text);
        }
    }
}

/* One with the axis and the knob that the examples set. */
static const kz_op *example_op(const kz_registry *registry) {
    for (int o = 0; o < registry->op_count; o++) {
        kz_query query = {0};
        const kz_op *op = registry->ops[o];
        if (kz_axis_index(op, "rows") >= 0 && kz_query_add(&query, op->name) == KZ_OK &&
            kz_query_add(&query, "naive.block=128") == KZ_OK &&
            kz_check_query(registry, &query) == KZ_OK)
            return op;
    }
    return NULL;
}

void kz_print_help(const kz_command *command, const kz_registry *registry) {
    printf("kzoo %s: %s\n\nUsage: kzoo %s %s%s[OPTIONS]\n\n%s\nOptions:\n", command->name,
           command->summary, command->name, command->arguments ? command->arguments : "",
           command->arguments ? " " : "", command->description);
    for (int i = 0; kz_option_at(command, i); i++) {
        const kz_option *option = kz_option_at(command, i);
        printf("  %-20s %s\n",
               kz_format("%s %s", option->name, option->argument ? option->argument : "").text,
               option->help);
    }
    puts("\nExamples:");
    print_examples(command->examples, example_op(registry));
}
