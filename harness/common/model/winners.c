#include "model/winners.h"

#include "support/json.h"

#include <kzoo/tuned.h>

bool kz_is_out_everywhere(const kz_variant *variant, const int64_t *knobs) {
    return kz_library_hash(variant) && kz_trial_with(variant, knobs).knobs_set;
}

bool kz_is_same_case(const kz_case *a, const kz_case *b) {
    if (a->op != b->op || a->input_hash != b->input_hash)
        return false;
    for (int i = 0, count = kz_axis_count(a->op); i < count; i++)
        if (a->values[i] != b->values[i] && !(a->moot >> i & 1))
            return false;
    return true;
}

const kz_attempt *kz_find_attempt(const kz_attempts *attempts, const int64_t *knobs) {
    for (int i = 0; i < attempts->count; i++)
        if (memcmp(attempts->items[i].knobs, knobs, sizeof attempts->items[i].knobs) == 0)
            return &attempts->items[i];
    return NULL;
}

kz_status kz_note_attempt(kz_attempts *attempts, const kz_attempt *attempt) {
    const kz_attempt *known = kz_find_attempt(attempts, attempt->knobs);
    if (!known)
        return KZ_ADD(attempts, *attempt);
    attempts->items[known - attempts->items] = *attempt;
    return KZ_OK;
}

const kz_winner *kz_find_winner(const kz_winners *winners, const char *device, const kz_case *c,
                                const kz_registered *registered) {
    const kz_winner *found = NULL;
    for (int i = 0; i < winners->count && (!found || found->lapsed); i++) {
        const kz_winner *w = &winners->items[i];
        if (w->registered == registered && kz_is_same_case(&w->c, c) &&
            strcmp(w->device.text, device) == 0)
            found = w;
    }
    return found;
}

int kz_count_of_case(const kz_winners *winners, int first) {
    const kz_winner *w = &winners->items[first];
    int count = 1;
    while (first + count < winners->count && kz_is_same_case(&w->c, &w[count].c) &&
           strcmp(w->device.text, w[count].device.text) == 0)
        count++;
    return count;
}

/* Winners may come from different tunings, one of them hot and one cold. */
static bool gains_more(const kz_winner *a, const kz_winner *b) {
    return a->default_us > 0 && b->default_us > 0
               ? a->default_us / a->median_us > b->default_us / b->median_us
               : a->median_us < b->median_us;
}

const kz_winner *kz_best_winner(const kz_winner *winners, int count) {
    const kz_winner *best = NULL;
    for (const kz_winner *w = winners; w < winners + count; w++) {
        if (w->median_us <= 0 || !w->default_variant ||
            (!w->beats_default && w->registered != w->default_variant))
            continue;
        if (!best || w->beats_default > best->beats_default ||
            (w->beats_default == best->beats_default && gains_more(w, best)))
            best = w;
    }
    return best;
}

kz_planned_trial kz_trial_with(const kz_variant *variant, const int64_t *knobs) {
    kz_planned_trial trial = {0};
    int count = kz_knob_count(variant);
    for (int k = 0; k < count; k++) {
        trial.knobs[k] = knobs[k];
        if (knobs[k] != variant->knobs[k].initial)
            trial.knobs_set = (1U << count) - 1;
    }
    return trial;
}

void kz_setting_json(const kz_variant *variant, const int64_t *knobs, char *json, size_t size) {
    kz_planned_trial trial = kz_trial_with(variant, knobs);
    trial.knobs_set = ~0U;
    kz_knobs_json(variant, &trial, json, size);
}

void kz_describe_winner(const kz_winner *w, char *text, size_t size) {
    const kz_variant *variant = w->registered->variant;
    kz_planned_trial trial = kz_trial_with(variant, w->knobs);
    if (w->median_us > 0)
        kz_append(text, size, "%9.1f us %s", w->median_us, trial.knobs_set ? "" : " its defaults");
    else
        kz_append(text, size, "%12s  %s", "", w->failed ? "no setting passed" : "skipped");
    kz_append_knobs(variant, &trial, "", text, size);
    if (trial.knobs_set && w->untuned_us > 0)
        kz_append(text, size, ", %.2fx its defaults", w->untuned_us / w->median_us);
    if (w->beats_default && w->default_variant && w->default_variant != w->registered &&
        w->default_us > 0)
        kz_append(text, size, ", %.2fx %s", w->default_us / w->median_us,
                  w->default_variant->variant->name);
    kz_append(text, size, "; %d tried", w->tried);
    if (w->failed)
        kz_append(text, size, ", %d failed", w->failed);
    if (!w->search.text[0])
        kz_append(text, size, ", unfinished");
}

static kz_word time_json(double us) {
    return us > 0 ? kz_format("%.3f", us) : kz_format("null");
}

void kz_print_winner_json(FILE *out, const kz_winner *w, bool is_best) {
    const kz_variant *variant = w->registered->variant;
    const char *const texts[][2] = {
        {"device", w->device.text},
        {"op", variant->op},
        {"variant", variant->name},
        {"source_hash", w->registered->source_hash},
        {"mode", w->mode.text},
        {"tuned_at", w->tuned_at.text},
        {"default_variant", w->default_variant ? w->default_variant->variant->name : NULL}};
    char params[2 * KZ_CASE_TEXT_SIZE], knobs[KZ_CASE_TEXT_SIZE];
    kz_case_json(&w->c, params, sizeof params);
    kz_setting_json(variant, w->knobs, knobs, sizeof knobs);
    kz_print_json_texts(out, texts, KZ_COUNT(texts));
    fprintf(out,
            ",\"params\":%s,\"knobs\":%s,\"median_us\":%s,\"untuned_us\":%s,\"default_us\":%s,"
            "\"tried\":%d,\"failed\":%d,\"finished\":%s,\"best\":%s}\n",
            params, knobs, time_json(w->median_us).text, time_json(w->untuned_us).text,
            time_json(w->default_us).text, w->tried, w->failed,
            w->search.text[0] ? "true" : "false", is_best ? "true" : "false");
}
