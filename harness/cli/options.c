#include "cli/options.h"

#include "cli/problems.h"
#include "handle/request.h"
#include "model/durations.h"
#include "model/results.h"
#include "support/speller.h"

#include <stdlib.h>
#include <string.h>

kz_status kz_flag_option(const kz_option *option, const char *text, void *field) {
    *(bool *)field = true;
    return KZ_OK;
}

kz_status kz_text_option(const kz_option *option, const char *text, void *field) {
    *(const char **)field = text;
    return KZ_OK;
}

kz_status kz_label_option(const kz_option *option, const char *text, void *field) {
    KZ_TRY(kz_check_label(option->name, text));
    return kz_text_option(option, text, field);
}

kz_status kz_number_option(const kz_option *option, const char *text, void *field) {
    kz_axis axis = option->values;
    axis.name = option->name;
    return kz_parse_number(&axis, text, field);
}

kz_status kz_duration_option(const kz_option *option, const char *text, void *field) {
    return kz_parse_duration(option->name, text, field);
}

kz_status kz_choice_option(const kz_option *option, const char *text, void *field) {
    return kz_parse_choice(option->name, option->values.choices, text, field);
}

static kz_status add_word(kz_word_list *list, const char *word) {
    const char **grown = realloc(list->words, ((size_t)list->count + 2) * sizeof *grown);
    if (!grown)
        return kz_out_of_memory();
    list->words = grown;
    list->words[list->count++] = word;
    list->words[list->count] = NULL;
    return KZ_OK;
}

kz_status kz_repeated_option(const kz_option *option, const char *text, void *field) {
    return add_word(field, text);
}

#define FIELD(name) offsetof(kz_options, name)

enum { WHOLE }; /* as a field, all of the options */

static const char *const precisions[] = {"f32", "tf32", "storage", NULL};

static const kz_option shared[] = {
    {"--except", "PATTERN", kz_repeated_option, FIELD(except),
     "leave these variants out; may be repeated"},
    {"--suite", "NAME", kz_text_option, FIELD(request.suite),
     "edge, quick, full or huge; axes that you give replace its values",
     .values = {.choices = kz_suite_names}},
    {"--device", "cpu|N|all", kz_text_option, FIELD(request.device),
     "where to run (default: GPU 0, or the CPU if there is no GPU)"},
    {"--require-gpu", NULL, kz_flag_option, FIELD(request.require_gpu),
     "exit 3 if there is no GPU"},
    {"--mode", "cold|hot", kz_text_option, FIELD(request.mode),
     "empty the cache before each launch, or leave it warm (default: cold)",
     .values = {.choices = kz_mode_names}},
    {"--tuned", NULL, kz_flag_option, FIELD(tuned),
     "give each variant the knobs that `tune` found"},
    {"--seed", "N", kz_number_option, FIELD(seed), "fixes the inputs; below 2^53 (default: 1)",
     .values = {.max = 0x1p53 - 1}},
    {"--entropy", "N", kz_number_option, FIELD(entropy),
     "repeats the new inputs of a result that stored this (default: fresh ones)",
     .values = {.min = 1, .max = 0x1p53 - 1}},
    {"--timeout", "SECONDS", kz_number_option, FIELD(request.timeout),
     "the longest that one launch may take (default: 60, or 600 with --problem)",
     .values = {.kind = KZ_REAL, .min = 0.001, .max = 1e6}},
    {"--fence", "WHERE", kz_text_option, FIELD(request.fence),
     "none, or the end or start of CPU buffers: an unmapped page there stops stray reads",
     .values = {.choices = kz_fence_names}},
    {"--sanitizer", "TOOL", kz_text_option, FIELD(request.sanitizer),
     "memcheck, racecheck, initcheck or synccheck on a GPU; valgrind on the CPU",
     .values = {.choices = kz_sanitizer_names}},
    {"--load", "FILE", kz_repeated_option, FIELD(loads),
     "add the variants and ops of a .cu, .c, .so or .py file; may be repeated"},
    {"--problem", "FILE", kz_problem_option, WHOLE,
     "run a KernelBench .py, or a FlashInfer-Bench or SOL-ExecBench .json; may be repeated"},
    {"--solution", "FILE", kz_problem_option, WHOLE,
     "a solution of the problem before it; may be repeated"},
    {"--workload", "FILE", kz_problem_option, WHOLE,
     "the .jsonl file with the cases of the problem before it"},
    {"--precision", "NAME", kz_problem_option, WHOLE,
     "f32, tf32 or storage: what the solutions are held to (default: f32)",
     .values = {.choices = precisions}},
    {"--kernels", NULL, kz_flag_option, FIELD(request.kernels),
     "list each variant's kernels, with their own times, registers and occupancy"},
    {"--energy", NULL, kz_flag_option, FIELD(request.energy),
     "measure the joules of a launch too, which takes over a second for each result"},
    {"--only-loaded", NULL, kz_flag_option, FIELD(request.only_loaded),
     "leave out the built-in variants"},
    {"--input", "BUFFER=FILE", kz_repeated_option, FIELD(inputs),
     "read a buffer from FILE.npy or FILE.safetensors:TENSOR; may be repeated"},
    {"--dump", "DIR", kz_text_option, FIELD(request.dump),
     "write the buffers of a single case, or of each variant's first failure"},
    {"--db", "FILE", kz_text_option, FIELD(db),
     "the database (default: $KZOO_DB, or results/results.db)"},
    {"--label", "NAME", kz_label_option, FIELD(label),
     "keeps histories apart, such as nightly runs from experiments"},
    {"--commit", "ID", kz_label_option, FIELD(commit),
     "the commit to store for code that no git checkout holds"},
    {"--json", NULL, kz_flag_option, FIELD(json), "print JSON Lines in place of the table"},
    {"--in-process", NULL, kz_flag_option, FIELD(in_process),
     "use no worker, for a debugger; a crash or a hang then ends the run"},
    {"--out", "DIR", kz_text_option, FIELD(out), "where the report goes (default: plots/report)"},
    {"--png", NULL, kz_flag_option, FIELD(png), "draw PNG as well as SVG"},
    {"--help", NULL, kz_flag_option, FIELD(help), "print this text"}};

static int own_count(const kz_command *command) {
    int count = 0;
    while (command->own_options && command->own_options[count].name)
        count++;
    return count;
}

static bool takes(const kz_command *command, const kz_option *option) {
    size_t length = strlen(option->name);
    const char *names = command->shared ? command->shared : "";
    for (const char *at = strstr(names, option->name); at; at = strstr(at + length, option->name))
        if (at[length] == ' ' || at[length] == '\0')
            return true;
    return option->field == FIELD(help);
}

const kz_option *kz_option_at(const kz_command *command, int index) {
    if (index < own_count(command))
        return &command->own_options[index];
    index -= own_count(command);
    for (int i = 0; i < KZ_COUNT(shared); i++)
        if (takes(command, &shared[i]) && index-- == 0)
            return &shared[i];
    return NULL;
}

static int option_index(const kz_command *command, const char *name) {
    for (int i = 0; kz_option_at(command, i); i++)
        if (strcmp(kz_option_at(command, i)->name, name) == 0)
            return i;
    return -1;
}

static kz_status refuse_option(const kz_command *command, const char *name) {
    for (const kz_command *const *other = kz_commands; *other; other++)
        if (option_index(*other, name) >= 0)
            return kz_fail(KZ_BAD_INPUT, "%s does not take %s", command->name, name);
    kz_speller speller = {.typed = name};
    for (int i = 0; kz_option_at(command, i); i++)
        kz_speller_offer(&speller, kz_option_at(command, i)->name);
    return kz_speller_fail(&speller, "option");
}

/* Takes `--name`, `--name=value` or `--name value` from words[*at]. */
static kz_status parse_option(int count, char **words, int *at, kz_options *options) {
    const char *word = strcmp(words[*at], "-h") == 0 ? "--help" : words[*at];
    const char *value = strchr(word, '=');
    kz_word name = kz_format("%.*s", (int)strcspn(word, "="), word);
    int index = option_index(options->command, name.text);
    if (index < 0)
        return refuse_option(options->command, name.text);
    const kz_option *o = kz_option_at(options->command, index);
    if (value && !o->argument)
        return kz_fail(KZ_BAD_INPUT, "%s takes no value", o->name);
    if (value)
        value++;
    else if (o->argument && *at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0)
        value = words[++*at];
    if (o->argument && (!value || !*value))
        return kz_fail(KZ_BAD_INPUT, "%s needs a value: %s %s", o->name, o->name, o->argument);
    char *settings = index < own_count(options->command) ? options->own : (char *)options;
    return o->parse(o, value, settings + o->field);
}

static kz_status parse_argument(const char *word, kz_options *options) {
    const kz_command *command = options->command;
    if (!command->arguments)
        return kz_fail(KZ_BAD_INPUT, "%s takes options only, not '%.100s'", command->name, word);
    return add_word(command->selects ? &options->selection : &options->operands, word);
}

/* A bad request is refused now, before any file is compiled for it. */
static kz_status make_request(kz_options *options) {
    kz_request *request = &options->request;
    request->purpose = options->command->purpose;
    request->selection = options->selection.words;
    request->except = options->except.words;
    request->inputs = options->inputs.words;
    request->seed = (uint64_t)options->seed;
    request->entropy = (uint64_t)options->entropy;
    options->in_process |= request->purpose == KZ_PROFILE;
    KZ_TRY(kz_settle_problems(options));
    kz_choices choices;
    KZ_TRY(kz_read_request(request, options->in_process, &choices));
    options->query = choices.query;
    return KZ_OK;
}

kz_status kz_parse_options(int count, char **words, kz_options *options) {
    const kz_command *command = options->command;
    options->request.size = sizeof options->request;
    options->seed = 1;
    if (command->own_size) {
        options->own = malloc(command->own_size);
        if (!options->own)
            return kz_out_of_memory();
        memcpy(options->own, command->own_defaults, command->own_size);
    }
    bool only_arguments = false;
    for (int at = 0; at < count; at++) {
        if (only_arguments || words[at][0] != '-' || words[at][1] == '\0')
            KZ_TRY(parse_argument(words[at], options));
        else if (strcmp(words[at], "--") == 0)
            only_arguments = true;
        else
            KZ_TRY(parse_option(count, words, &at, options));
    }
    return make_request(options);
}

void kz_free_options(kz_options *options) {
    for (int i = 0; options->command && kz_option_at(options->command, i); i++) {
        const kz_option *option = kz_option_at(options->command, i);
        char *settings = i < own_count(options->command) ? options->own : (char *)options;
        if (!settings || option->parse != kz_repeated_option)
            continue;
        kz_word_list *list = (kz_word_list *)(settings + option->field);
        free(list->words);
        *list = (kz_word_list){0};
    }
    kz_free_words(&options->problem_words);
    free(options->operands.words);
    free(options->selection.words);
    free(options->own);
}

const char *kz_database_path(const kz_options *options) {
    const char *path = options->db ? options->db : getenv("KZOO_DB");
    return path && *path ? path : KZ_DEFAULT_DATABASE;
}
