/* What --help prints. */
#ifndef KZOO_HELP_H
#define KZOO_HELP_H

#include "cli/options.h"

/* The commands in their order: the first after NULL, and NULL after the last. */
const kz_command *kz_next_command(const kz_command *last);

void kz_print_overview(FILE *out);
void kz_print_help(const kz_command *command, const kz_registry *registry);

#endif
