#include "cli/help.h"

#include <string.h>

const kz_command *kz_next_command(const kz_command *last) {
    const kz_command *next = NULL;
    for (const kz_command *const *at = kz_commands; *at; at++)
        if ((!last || (*at)->order > last->order) && (!next || (*at)->order < next->order))
            next = *at;
    return next;
}

const char *const kz_exit_meanings[] = {
    "all is well", "a kernel is wrong, crashed, timed out or regressed",
    "a bad command line or input file", "the environment failed, or every case was skipped", NULL};

void kz_print_overview(FILE *out) {
    fputs("kzoo verifies GPU kernels, times them, and keeps the results.\n"
          "\nUsage: kzoo COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n",
          out);
    for (const kz_command *command = kz_next_command(NULL); command;
         command = kz_next_command(command))
        fprintf(out, "  %-12s %s\n", command->name, command->summary);
    fputs("\n`kzoo COMMAND --help` gives a command's options, with examples.\n"
          "\nExit status:\n",
          out);
    for (int status = 0; kz_exit_meanings[status]; status++)
        fprintf(out, "  %d  %s\n", status, kz_exit_meanings[status]);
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

/* The harness knows no op by name, so the examples borrow the registry's. */
kz_examples kz_examples_of(const kz_command *command, const kz_registry *registry) {
    const kz_op *op = example_op(registry);
    kz_examples examples = {""};
    for (const char *at = command->examples; *at;) {
        bool is_family = op && kz_starts_with(at, "FAMILY"), is_op = op && kz_starts_with(at, "OP");
        if (is_family || is_op)
            kz_append(examples.text, sizeof examples.text, "%s", is_op ? op->name : op->family);
        else
            kz_append(examples.text, sizeof examples.text, "%c", *at);
        at += is_family ? strlen("FAMILY") : is_op ? strlen("OP") : 1;
    }
    return examples;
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
    printf("\nExamples:\n%s", kz_examples_of(command, registry).text);
}
