/* `complete`: what a shell may offer for the last word of a command line. Everything comes from the
 * tables of commands, options, ops and variants. It never loads a file, which would run its code.
 */
#include "cli/help.h"

#include <string.h>

/* The word so far. Its first `kept` bytes are settled, and offers continue from there. */
typedef struct {
    const char *text;
    int kept;
} stem;

static void offer(stem s, const char *ending) {
    if (strncmp(ending, s.text + s.kept, strlen(s.text + s.kept)) == 0)
        printf("%.*s%s\n", s.kept, s.text, ending);
}

static void offer_each(stem s, const char *const *endings) {
    for (; endings && *endings; endings++)
        offer(s, *endings);
}

/* The stem that keeps all up to the last of these signs. */
static stem after_last(const char *text, const char *signs) {
    int kept = (int)strlen(text);
    while (kept > 0 && !strchr(signs, text[kept - 1]))
        kept--;
    return (stem){text, kept};
}

/* ---- Ops, variants, axes and knobs ---- */

static void offer_settings(const kz_registry *registry, const kz_op *op,
                           const kz_trial_list *trials, const char *word) {
    for (int a = 0; a < kz_axis_count(op); a++) {
        const kz_axis *axis = kz_axis_at(op, a);
        kz_word start = kz_format("%s=", axis->name);
        if (strncmp(word, start.text, strlen(start.text)) != 0) {
            offer((stem){word}, start.text);
            continue;
        }
        offer_each(after_last(word, "=,"), axis->choices);
        if (axis->may_be_auto)
            offer(after_last(word, "=,"), "auto");
    }
    for (int v = 0; v < trials->count && !strchr(word, '='); v++) {
        const kz_variant *variant = registry->variants[trials->items[v].variant].variant;
        for (int k = 0; k < kz_knob_count(variant); k++)
            offer((stem){word}, kz_format("%s.%s=", variant->name, variant->knobs[k].name).text);
    }
}

/* For each op that the query selects: its variants if the word has a slash, or its settings. */
static void offer_selected(const kz_registry *registry, const kz_query *query, const char *word) {
    for (int o = 0; o < registry->op_count; o++) {
        kz_trial_list trials;
        if (kz_select(registry, query, registry->ops[o], &trials) != KZ_OK || !trials.count)
            continue;
        if (!strchr(word, '/'))
            offer_settings(registry, registry->ops[o], &trials, word);
        else
            for (int v = 0; v < trials.count; v++)
                offer(after_last(word, "/"),
                      registry->variants[trials.items[v].variant].variant->name);
    }
}

/* The command's usage says which kinds of argument it takes. */
static void offer_arguments(const kz_registry *registry, const char *usage, const kz_query *query,
                            stem s) {
    const char *word = s.text + s.kept;
    bool patterns = strstr(usage, "PATTERN"), pair = strstr(usage, "OP/VARIANT");
    if (strstr(usage, "FILE")) {
        puts("<file>");
    } else if (strchr(word, '/') && (patterns || pair)) {
        kz_word ops = kz_format("%.*s", (int)strcspn(word, "/"), word);
        offer_selected(registry, &(kz_query){.patterns = {ops.text}, .pattern_count = 1}, s.text);
    } else {
        for (int o = 0; o < registry->op_count && (patterns || strstr(usage, "OP")); o++) {
            offer(s, kz_format("%s%s", registry->ops[o]->name, pair ? "/" : "").text);
            if (patterns)
                offer(s, registry->ops[o]->family);
        }
        /* Every op's axes at once would bury the ops' names. */
        if (strstr(usage, "AXIS") && (query->pattern_count || *word))
            offer_selected(registry, query, word);
    }
}

/* ---- Options ---- */

static const kz_option *find_option(const kz_command *command, const char *word) {
    kz_word name = kz_format("%.*s", (int)strcspn(word, "="), word);
    for (int i = 0; kz_option_at(command, i); i++)
        if (strcmp(kz_option_at(command, i)->name, name.text) == 0)
            return kz_option_at(command, i);
    return NULL;
}

static void offer_value(const kz_registry *registry, const kz_option *option, stem s) {
    const char *usage = option->argument;
    if (option->values.choices)
        offer_each(s, option->values.choices);
    else if (strcmp(usage, "PATTERN") == 0)
        offer_arguments(registry, usage, &(kz_query){0}, s);
    else if (strstr(usage, "FILE") || strstr(usage, "DIR"))
        puts(strstr(usage, "FILE") ? "<file>" : "<folder>");
    else /* in "cpu|N|all", the words in lower case stand for themselves */
        for (; *usage; usage += strspn(usage, "|")) {
            int length = (int)strcspn(usage, "|");
            if (*usage >= 'a' && *usage <= 'z')
                offer(s, kz_format("%.*s", length, usage).text);
            usage += length;
        }
}

static void offer_options(const kz_registry *registry, const kz_command *command,
                          const char *word) {
    const kz_option *option = find_option(command, word);
    if (!strchr(word, '='))
        for (int i = 0; kz_option_at(command, i); i++)
            offer((stem){word}, kz_option_at(command, i)->name);
    else if (option && option->argument)
        offer_value(registry, option, (stem){word, (int)strcspn(word, "=") + 1});
}

/* ---- The line ---- */

static void offer_for_command(const kz_registry *registry, const kz_command *command,
                              const char *const *words, int last) {
    kz_query query = {0};
    for (int at = 0; at < last; at++) {
        const kz_option *option = find_option(command, words[at]);
        bool is_setting = strchr(words[at], '=');
        if (option && option->argument && !is_setting && ++at == last) {
            offer_value(registry, option, (stem){words[last]});
            return;
        }
        /* Other operands, such as the runs to compare, match no op and are passed over. */
        kz_query alone = {.patterns = {words[at]}, .pattern_count = 1};
        if (!option && !is_setting && kz_check_query(registry, &alone) == KZ_OK)
            kz_query_add(&query, words[at]);
    }
    if (words[last][0] == '-' || !command->arguments)
        offer_options(registry, command, words[last]);
    else
        offer_arguments(registry, command->arguments, &query, (stem){words[last]});
}

static kz_status run(const kz_options *options) {
    static const char *const others[] = {"help", "--help", "--version", NULL};
    const char *const *words = options->operands.words;
    int count = options->operands.count;
    stem last = {count ? words[count - 1] : ""};
    bool wants_command = count < 2 || (count == 2 && strcmp(words[0], "help") == 0);
    for (const kz_command *c = kz_next_command(NULL); c; c = kz_next_command(c)) {
        if (wants_command)
            offer(last, c->name);
        else if (strcmp(c->name, words[0]) == 0)
            offer_for_command(options->registry, c, words + 1, count - 2);
    }
    if (count < 2)
        offer_each(last, others);
    return KZ_OK;
}

KZ_COMMAND(complete, .order = 910, .run = run, .arguments = "[WORD...]",
           .summary = "print what the last word of a command line may become",
           .description = "A shell's completion calls this, with -- before the words that follow "
                          "`kzoo`.\nLines may repeat. <file> and <folder> stand for any path.\n",
           .examples = "  kzoo complete bench OP/\n");
