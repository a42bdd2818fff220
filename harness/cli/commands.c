/* The table of commands, their help, and the way from a command line to an exit status. */
#include "cli/console.h"
#include "cli/options.h"
#include "run/worker.h"
#include "support/built.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define SELECTION "[PATTERN...] [AXIS=V,V,...]... [VARIANT.KNOB=V,V,...]..."
#define SELECTION_HELP                                                                             \
    "PATTERN is a family, an op or op/variant, with * as a wildcard. With axes, their cross\n"     \
    "product is run, and the other axes take their defaults. Write numbers as 4096, 4k or\n"       \
    "1e6, and ranges as 1..8, 0..64+16 or 1k..64k*2.\n"

static const kz_command commands[] = {
    {"list", KZ_FOR_LIST, kz_list_command, "[PATTERN...]",
     "show the ops, with their axes, variants and knobs",
     "PATTERN is a family, an op or op/variant, with * as a wildcard.\n",
     "  kzoo list\n"
     "  kzoo list '*/naive' --json\n"},
    {"devices", KZ_FOR_DEVICES, kz_devices_command, "", "show the CPU and each GPU",
     "The first column is what --device takes.\n",
     "  kzoo devices\n"
     "  kzoo devices --require-gpu --json\n"},
    {"check", KZ_FOR_CHECK, kz_check_command, SELECTION, "verify variants against the reference",
     "Without axes, runs each op's edge cases. Stores the results only if you give --db.\n"
     "\n" SELECTION_HELP,
     "  kzoo check\n"
     "  kzoo check FAMILY offset=0..3 --seed 7\n"
     "  kzoo check OP/naive --suite huge\n"},
    {"bench", KZ_FOR_BENCH, kz_bench_command, SELECTION, "verify, time and store",
     "Without axes, runs the quick suite. Only a variant that is verified on a case, before\n"
     "and after the timing, gets a time for it.\n"
     "\n" SELECTION_HELP,
     "  kzoo bench --report\n"
     "  kzoo bench OP rows=1k..16k*2 naive.block=128,256\n"
     "  kzoo bench --suite full --device all --label nightly --json\n"},
    {"profile", KZ_FOR_PROFILE, kz_profile_command, "OP/VARIANT [AXIS=V]... [VARIANT.KNOB=V]...",
     "make one verified launch, for a profiler",
     "The launch is ungated, and in this process. It alone lies in the NVTX range VARIANT,\n"
     "inside the range OP, in the domain kzoo.\n",
     "  ncu --clock-control none --nvtx --nvtx-include 'kzoo@OP/naive/' \\\n"
     "      --set full --import-source yes -o naive kzoo profile OP/naive\n"},
    {"report", KZ_FOR_REPORT, kz_report_command, "", "draw the stored results with gnuplot",
     "For each device and op, draws the latest run that timed it: the variants against the\n"
     "copy ceiling, and bandwidth against size.\n",
     "  kzoo report\n"
     "  kzoo report --db gpu-host.db --label nightly --out pictures --png\n"}};

static void print_overview(FILE *out) {
    fputs("kzoo verifies GPU kernels, times them, and keeps the results.\n"
          "\nUsage: kzoo COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:\n",
          out);
    for (int i = 0; i < KZ_COUNT(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`kzoo COMMAND --help` gives a command's options, with examples.\n"
          "\nExit status:\n"
          "  0  all is well\n"
          "  1  a kernel is wrong, crashed or timed out\n"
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

static void print_help(const kz_command *command, const kz_registry *registry) {
    printf("kzoo %s: %s\n\nUsage: kzoo %s %s%s[OPTIONS]\n\n%s\nOptions:\n", command->name,
           command->summary, command->name, command->arguments, command->arguments[0] ? " " : "",
           command->description);
    kz_print_options(command, stdout);
    puts("\nExamples:");
    print_examples(command->examples, example_op(registry));
}

static kz_status find_command(const char *name, const kz_command **found) {
    kz_speller speller = {.typed = name};
    for (int i = 0; i < KZ_COUNT(commands); i++) {
        *found = &commands[i];
        if (strcmp(commands[i].name, name) == 0)
            return KZ_OK;
        kz_speller_offer(&speller, commands[i].name);
    }
    return kz_speller_fail(&speller, "command");
}

static kz_status dispatch(int argc, char **argv, const kz_registry *registry) {
    if (argc < 2) {
        print_overview(stderr);
        return kz_fail(KZ_BAD_INPUT, "give a command");
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("kzoo %s\n", kz_commit);
        return KZ_OK;
    }
    bool help = !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
    if (help && argc == 2) {
        print_overview(stdout);
        return KZ_OK;
    }
    kz_options options = {.registry = registry, .program = argv[0], .help = help};
    KZ_TRY(find_command(argv[1 + help], &options.command));
    KZ_TRY(kz_parse_options(argc - 2 - help, argv + 2 + help, &options));
    if (!options.help)
        return options.command->run(&options);
    print_help(options.command, registry);
    return KZ_OK;
}

int kz_main(int argc, char **argv, const kz_registry *registry) {
    if (argc > 1 && strcmp(argv[1], KZ_WORKER_COMMAND) == 0)
        return kz_worker_main(argc, argv, registry);
    /* Were a standard stream closed, the next file opened would receive what is printed. */
    for (int stream = 0; stream <= 2; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return KZ_ENVIRONMENT;
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then an error like a full disk */

    kz_status status = dispatch(argc, argv, registry);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == KZ_OK)
        status = kz_fail(KZ_ENVIRONMENT, "cannot write the output: %s", strerror(errno));
    if (status != KZ_OK && status != KZ_FAILED)
        kz_notice("%s", kz_message());
    if (kz_interrupted) { /* so that a shell or make stops too */
        signal(kz_interrupted, SIG_DFL);
        raise(kz_interrupted);
    }
    return (int)kz_min(status, KZ_ENVIRONMENT);
}
