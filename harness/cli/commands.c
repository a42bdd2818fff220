/* The way from a command line to an exit status. */
#include "cli/console.h"
#include "cli/help.h"
#include "load/load.h"
#include "support/built.h"
#include "support/speller.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static kz_status find_command(const char *name, const kz_command **found) {
    kz_speller speller = {.typed = name};
    for (const kz_command *const *command = kz_commands; *command; command++) {
        *found = *command;
        if (strcmp((*command)->name, name) == 0)
            return KZ_OK;
        kz_speller_offer(&speller, (*command)->name);
    }
    return kz_speller_fail(&speller, "command");
}

static kz_status run_command(kz_options *options, char **argv) {
    if (options->only_loaded && options->loads.count == 0)
        return kz_fail(KZ_BAD_INPUT, "--only-loaded needs a file to --load");
    options->query.first_variant = options->only_loaded ? options->registry->variant_count : 0;
    KZ_TRY(
        kz_load(options->loads.words, options->loads.count, &options->registry, &options->recipe));
    if (options->in_process || options->command->has_no_worker)
        KZ_TRY(kz_move_into_python(argv));
    return options->command->run(options);
}

static kz_status dispatch(int argc, char **argv, const kz_registry *registry) {
    if (argc < 2) {
        kz_print_overview(stderr);
        return kz_fail(KZ_BAD_INPUT, "give a command");
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("kzoo %s\n", kz_commit);
        return KZ_OK;
    }
    bool help = !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
    if (help && argc == 2) {
        kz_print_overview(stdout);
        return KZ_OK;
    }
    kz_options options = {.registry = registry, .program = argv[0], .help = help};
    KZ_TRY(find_command(argv[1 + help], &options.command));
    kz_status status = kz_parse_options(argc - 2 - help, argv + 2 + help, &options);
    if (status == KZ_OK && options.help)
        kz_print_help(options.command, registry);
    else if (status == KZ_OK)
        status = run_command(&options, argv);
    kz_free_options(&options);
    return status;
}

static int serve(int argc, char **argv, const kz_registry *registry) {
    if (argc <= KZ_WORKER_EXTRA ||
        kz_load_in_worker(argc - KZ_WORKER_EXTRA, argv + KZ_WORKER_EXTRA, &registry) == KZ_OK)
        return kz_worker_main(argc, argv, registry);
    kz_notice("%s", kz_message());
    return KZ_ENVIRONMENT;
}

int kz_main(int argc, char **argv, const kz_registry *registry) {
    if (argc > 1 && strcmp(argv[1], KZ_WORKER_COMMAND) == 0)
        return serve(argc, argv, registry);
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
