#include "model/offers.h"

void kz_offer(kz_stem s, const char *ending) {
    if (strncmp(ending, s.text + s.kept, strlen(s.text + s.kept)) == 0)
        fprintf(s.out, "%.*s%s\n", s.kept, s.text, ending);
}

void kz_offer_each(kz_stem s, const char *const *endings) {
    for (; endings && *endings; endings++)
        kz_offer(s, *endings);
}

/* The stem that keeps all up to the last of these signs. */
static kz_stem after_last(FILE *out, const char *text, const char *signs) {
    int kept = (int)strlen(text);
    while (kept > 0 && !strchr(signs, text[kept - 1]))
        kept--;
    return (kz_stem){out, text, kept};
}

static void offer_settings(FILE *out, const kz_registry *registry, const kz_op *op,
                           const kz_trial_list *trials, const char *word) {
    for (int a = 0; a < kz_axis_count(op); a++) {
        const kz_axis *axis = kz_axis_at(op, a);
        kz_word start = kz_format("%s=", axis->name);
        if (strncmp(word, start.text, strlen(start.text)) != 0) {
            kz_offer((kz_stem){out, word}, start.text);
            continue;
        }
        kz_offer_each(after_last(out, word, "=,"), axis->choices);
        if (axis->may_be_auto)
            kz_offer(after_last(out, word, "=,"), "auto");
    }
    for (int v = 0; v < trials->count && !strchr(word, '='); v++) {
        const kz_variant *variant = registry->variants[trials->items[v].variant].variant;
        for (int k = 0; k < kz_knob_count(variant); k++)
            kz_offer((kz_stem){out, word},
                     kz_format("%s.%s=", variant->name, variant->knobs[k].name).text);
    }
}

/* For each op that the query selects: its variants if the word has a slash, or its settings. */
static void offer_selected(FILE *out, const kz_registry *registry, const kz_query *query,
                           const char *word) {
    for (int o = 0; o < registry->op_count; o++) {
        kz_trial_list trials;
        if (kz_select(registry, query, registry->ops[o], &trials) != KZ_OK || !trials.count)
            continue;
        if (!strchr(word, '/'))
            offer_settings(out, registry, registry->ops[o], &trials, word);
        else
            for (int v = 0; v < trials.count; v++)
                kz_offer(after_last(out, word, "/"),
                         registry->variants[trials.items[v].variant].variant->name);
    }
}

void kz_offer_arguments(const kz_registry *registry, const char *usage, const kz_query *query,
                        kz_stem s) {
    const char *word = s.text + s.kept;
    bool patterns = strstr(usage, "PATTERN"), pair = strstr(usage, "OP/VARIANT");
    if (strstr(usage, "FILE")) {
        fputs("<file>\n", s.out);
    } else if (strchr(word, '/') && (patterns || pair)) {
        kz_word ops = kz_format("%.*s", (int)strcspn(word, "/"), word);
        offer_selected(s.out, registry, &(kz_query){.patterns = {ops.text}, .pattern_count = 1},
                       s.text);
    } else {
        for (int o = 0; o < registry->op_count && (patterns || strstr(usage, "OP")); o++) {
            kz_offer(s, kz_format("%s%s", registry->ops[o]->name, pair ? "/" : "").text);
            if (patterns)
                kz_offer(s, registry->ops[o]->family);
        }
        /* Every op's axes at once would bury the ops' names. */
        if (strstr(usage, "AXIS") && (query->pattern_count || *word))
            offer_selected(s.out, registry, query, word);
    }
}
