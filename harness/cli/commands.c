/* The way from a command line to an exit status. */
#include "cli/console.h"
#include "cli/help.h"
#include "handle/handle.h"
#include "support/built.h"
#include "support/speller.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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

/* Ctrl-C stops a compiler at once, and us when its scratch folder is gone. */
static kz_status load(const kz_options *options) {
    sigset_t interrupt, old;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, &old);
    kz_status status = kz_harness_load(options->harness, options->loads.words);
    sigprocmask(SIG_SETMASK, &old, NULL);
    return status;
}

/* Only Python can plan for Python's ops, or run its variants with no worker. It gets the same
 * command line. */
static kz_status become_python(const kz_words *scripts, char **argv) {
    kz_words command = {0};
    KZ_TRY(kz_python_command(scripts, &command));
    for (; *argv; argv++)
        kz_add_word(&command, "%s", *argv);
    execvp(command.words[0], (char *const *)command.words);
    kz_set_message("cannot run %s: %s", command.words[0], strerror(errno));
    kz_free_words(&command);
    return KZ_ENVIRONMENT;
}

static kz_status run_command(kz_options *options, char **argv, const kz_python_host *python) {
    kz_harness_settings settings = {
        sizeof settings,     argv,       options->registry, argv[0], options->commit,
        options->in_process, kz_console, &kz_interrupted};
    KZ_TRY(kz_open_hosted(&settings, python, &options->harness));
    options->registry = kz_harness_registry(options->harness);
    kz_status status = load(options);
    const kz_loader *loader = &options->harness->loader;
    if (status == KZ_UNSUPPORTED && !python)
        return become_python(&loader->unhosted, argv);
    KZ_TRY(status);
    if (options->in_process && !python && loader->python.host.count > 0)
        return become_python(&loader->scripts, argv);
    if (options->request.only_loaded)
        KZ_TRY(kz_keep_only_loaded(options->harness, &options->query));
    return options->command->run(options);
}

static kz_status dispatch(int argc, char **argv, const kz_registry *registry,
                          const kz_python_host *python) {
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
        status = run_command(&options, argv, python);
    kz_harness_close(options.harness);
    kz_free_options(&options);
    return status;
}

static int run_main(int argc, char **argv, const kz_registry *registry,
                    const kz_python_host *python) {
    if (kz_is_worker(argc, argv))
        return kz_serve_hosted(argc, argv, registry, python);
    /* Were a standard stream closed, the next file opened would receive what is printed. */
    for (int stream = 0; stream <= 2; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return KZ_ENVIRONMENT;
    signal(SIGXFSZ, SIG_IGN); /* a file-size limit is then an error like a full disk */

    kz_status status = dispatch(argc, argv, registry, python);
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

int kz_main(int argc, char **argv, const kz_registry *registry) {
    return run_main(argc, argv, registry, NULL);
}

/* kz_main as python/kzoo/_host.py calls it. Descriptor 1 is left to what the user's code prints,
 * and `output` is the real standard output. Gives -1 and a message if this Python will not do. */
int kz_python_main(int argc, char **argv, int output, const kz_python_host *host,
                   kz_object *rehearse) {
    FILE *file = kz_is_worker(argc, argv) ? NULL : fdopen(output, "w");
    stdout = file ? file : stdout;
    if (kz_enter_python(rehearse) != KZ_OK)
        return -1;
    int status = run_main(argc, argv, &kz_zoo, host);
    kz_leave_python();
    return status;
}
