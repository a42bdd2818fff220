/* `complete`: what a shell may offer for the last word of a command line. Everything comes from the
 * tables of commands, options, ops and variants. It never loads a file, which would run its code.
 */
#include "cli/help.h"
#include "model/offers.h"

#include <string.h>

/* ---- Options ---- */

static const kz_option *find_option(const kz_command *command, const char *word) {
    kz_word name = kz_format("%.*s", (int)strcspn(word, "="), word);
    for (int i = 0; kz_option_at(command, i); i++)
        if (strcmp(kz_option_at(command, i)->name, name.text) == 0)
            return kz_option_at(command, i);
    return NULL;
}

static void offer_value(const kz_registry *registry, const kz_option *option, kz_stem s) {
    const char *usage = option->argument;
    if (option->values.choices)
        kz_offer_each(s, option->values.choices);
    else if (strcmp(usage, "PATTERN") == 0)
        kz_offer_arguments(registry, usage, &(kz_query){0}, s);
    else if (strstr(usage, "FILE") || strstr(usage, "DIR"))
        puts(strstr(usage, "FILE") ? "<file>" : "<folder>");
    else /* in "cpu|N|all", the words in lower case stand for themselves */
        for (; *usage; usage += strspn(usage, "|")) {
            int length = (int)strcspn(usage, "|");
            if (*usage >= 'a' && *usage <= 'z')
                kz_offer(s, kz_format("%.*s", length, usage).text);
            usage += length;
        }
}

static void offer_options(const kz_registry *registry, const kz_command *command,
                          const char *word) {
    const kz_option *option = find_option(command, word);
    if (!strchr(word, '='))
        for (int i = 0; kz_option_at(command, i); i++)
            kz_offer((kz_stem){stdout, word}, kz_option_at(command, i)->name);
    else if (option && option->argument)
        offer_value(registry, option, (kz_stem){stdout, word, (int)strcspn(word, "=") + 1});
}

/* ---- The line ---- */

static void offer_for_command(const kz_registry *registry, const kz_command *command,
                              const char *const *words, int last) {
    kz_query query = {0};
    for (int at = 0; at < last; at++) {
        const kz_option *option = find_option(command, words[at]);
        bool is_setting = strchr(words[at], '=');
        if (option && option->argument && !is_setting && ++at == last) {
            offer_value(registry, option, (kz_stem){stdout, words[last]});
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
        kz_offer_arguments(registry, command->arguments, &query, (kz_stem){stdout, words[last]});
}

static kz_status run(const kz_options *options) {
    static const char *const others[] = {"help", "--help", "--version", NULL};
    const char *const *words = options->operands.words;
    int count = options->operands.count;
    kz_stem last = {stdout, count ? words[count - 1] : ""};
    bool wants_command = count < 2 || (count == 2 && strcmp(words[0], "help") == 0);
    for (const kz_command *c = kz_next_command(NULL); c; c = kz_next_command(c)) {
        if (wants_command)
            kz_offer(last, c->name);
        else if (strcmp(c->name, words[0]) == 0)
            offer_for_command(options->registry, c, words + 1, count - 2);
    }
    if (count < 2)
        kz_offer_each(last, others);
    return KZ_OK;
}

KZ_COMMAND(complete, .order = 910, .run = run, .arguments = "[WORD...]",
           .summary = "print what the last word of a command line may become",
           .description = "A shell's completion calls this, with -- before the words that follow "
                          "`kzoo`.\nLines may repeat. <file> and <folder> stand for any path.\n",
           .examples = "  kzoo complete bench OP/\n");
