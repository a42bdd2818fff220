#include "cli/revisions.h"

#include "cli/setup.h"
#include "support/host.h"

enum { DEFAULT_ROUNDS = 8 };

kz_status kz_percent_option(const kz_option *option, const char *text, void *field) {
    int length = (int)strlen(text);
    return kz_number_option(
        option, kz_format("%.*s", length - (text[length - 1] == '%'), text).text, field);
}

/* Only those that were given, so that each revision's kzoo keeps its own defaults. */
static void add_bench_options(const kz_options *o, kz_words *words) {
    const kz_request *r = &o->request;
    const char *const texts[][2] = {
        {"--device", r->device}, {"--mode", r->mode}, {"--suite", r->suite}};
    for (int i = 0; i < KZ_COUNT(texts); i++)
        if (texts[i][1])
            kz_add_word(words, "%s=%s", texts[i][0], texts[i][1]);
    if (r->require_gpu)
        kz_add_word(words, "--require-gpu");
    if (r->only_loaded)
        kz_add_word(words, "--only-loaded");
    if (o->in_process)
        kz_add_word(words, "--in-process");
    if (o->seed != 1)
        kz_add_word(words, "--seed=%.0f", o->seed);
    if (o->entropy != 0)
        kz_add_word(words, "--entropy=%.0f", o->entropy);
    if (r->timeout != 0)
        kz_add_word(words, "--timeout=%f", r->timeout);
    for (int i = 0; i < o->query.exception_count; i++)
        kz_add_word(words, "--except=%s", o->query.exceptions[i]);
    for (int i = 0; i < o->inputs.count; i++)
        kz_add_word(words, "--input=%s", o->inputs.words[i]);
}

kz_word kz_option_for_timing(const kz_options *options) {
    const kz_revision_settings *own = options->own;
    kz_words given = {0};
    add_bench_options(options, &given);
    const char *name = own->files.count    ? "--load"
                       : own->rounds != 0  ? "--rounds"
                       : own->build        ? "--build"
                       : own->program      ? "--program"
                       : own->base_program ? "--base-program"
                       : own->keep         ? "--keep"
                       : given.count       ? given.words[0]
                                           : "";
    kz_word word = kz_format("%.*s", (int)strcspn(name, "="), name);
    kz_free_words(&given);
    return word;
}

/* No pattern ends so, which lets a shell's wildcard follow one --load. */
static bool is_file(const char *word) {
    static const char *const suffixes[] = {".cu", ".c", ".so", ".py"};
    for (int i = 0; i < KZ_COUNT(suffixes); i++)
        if (kz_ends_with(word, suffixes[i]) && !strchr(word, '='))
            return true;
    return false;
}

static void note_broken_pipe(int number) {
    kz_interrupted = number;
}

kz_status kz_start_experiment(const kz_options *options, int first, kz_experiment *e) {
    const kz_revision_settings *own = options->own;
    *e = (kz_experiment){options->registry,
                         .build = own->build,
                         .program = own->program,
                         .base_program = own->base_program,
                         .keep = own->keep,
                         .label = options->label,
                         .rounds = own->rounds != 0 ? (int)own->rounds : DEFAULT_ROUNDS,
                         .threshold = own->threshold / 100};
    for (int i = 0; i < own->files.count; i++)
        kz_add_word(&e->files, "%s", own->files.words[i]);
    for (int i = first; i < options->operands.count; i++) {
        const char *word = options->operands.words[i];
        kz_add_word(is_file(word) ? &e->files : &e->arguments, "%s", word);
    }
    add_bench_options(options, &e->arguments);
    if (e->files.count == 0 && !e->program)
        return kz_fail(KZ_BAD_INPUT, "give the files to time, with --load FILE");
    if (e->base_program && !e->program)
        return kz_fail(KZ_BAD_INPUT, "--base-program needs --program");
    kz_catch_signals();
    signal(SIGPIPE, note_broken_pipe); /* the trees have to go then too */
    return kz_open_experiment(e);
}
