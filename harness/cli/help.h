/* What --help prints. */
#ifndef KZOO_HELP_H
#define KZOO_HELP_H

#include "cli/options.h"

/* The commands in their order: the first after NULL, and NULL after the last. */
const kz_command *kz_next_command(const kz_command *last);

/* What each exit status means, from 0 up. Ends with NULL. */
extern const char *const kz_exit_meanings[];

void kz_print_overview(FILE *out);
void kz_print_help(const kz_command *command, const kz_registry *registry);

typedef struct {
    char text[4096];
} kz_examples;

kz_examples kz_examples_of(const kz_command *command, const kz_registry *registry);

#endif
