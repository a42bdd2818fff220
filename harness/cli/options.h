/* The command line: its commands, its options, and what was asked for. */
#ifndef KZOO_OPTIONS_H
#define KZOO_OPTIONS_H

#include "cases/plan.h"
#include "run/job.h"

#include <stdio.h>

enum { KZ_DEFAULT_DEVICE = -2, KZ_ALL_DEVICES = -3 };

typedef struct {
    const kz_registry *registry;
    const char *program; /* as it was typed, for commands that repeat a failure */
    const struct kz_command *command;
    kz_query query;
    int device; /* a GPU's number, KZ_CPU_INDEX, or one of the two above */
    int suite;  /* a kz_suite */
    int mode;   /* a kz_mode */
    const char *db, *label, *out;
    double seed, timeout;
    bool require_gpu, json, in_process, report, png, help;
} kz_options;

/* A bit for each command, to say which options it takes. */
enum {
    KZ_FOR_LIST = 1,
    KZ_FOR_DEVICES = 2,
    KZ_FOR_CHECK = 4,
    KZ_FOR_BENCH = 8,
    KZ_FOR_PROFILE = 16,
    KZ_FOR_REPORT = 32
};

typedef struct kz_command {
    const char *name;
    unsigned bit;
    kz_status (*run)(const kz_options *);
    const char *arguments, *summary, *description, *examples;
} kz_command;

/* Parses what follows the command's name. */
kz_status kz_parse_options(int count, char **words, kz_options *options);
void kz_print_options(const kz_command *command, FILE *out);

extern const double kz_default_timeout;

#define KZ_DEFAULT_DATABASE "results/results.db"

/* --db, or else KZOO_DB, or else the default. */
const char *kz_database_path(const kz_options *options);

/* A command that returns KZ_FAILED has already said why; the other failures leave a message. */
kz_status kz_list_command(const kz_options *options);
kz_status kz_devices_command(const kz_options *options);
kz_status kz_check_command(const kz_options *options);
kz_status kz_bench_command(const kz_options *options);
kz_status kz_profile_command(const kz_options *options);
kz_status kz_report_command(const kz_options *options);

#endif
