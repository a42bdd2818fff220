#include "verify/verifier.h"

#include "support/host.h"
#include "support/trace.h"
#include "verify/launch.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_LAUNCHES = 3, ON_USED_WORKSPACE = 2 };

/* What a trial's launches left. */
typedef struct {
    kz_output_set *output_sets[MOST_LAUNCHES];
    int differing_view;
    kz_difference difference; /* between two of its launches */
} trial_outputs;

typedef struct {
    kz_verifier *verifier;
    kz_job_state *state;
    kz_round round;
    trial_outputs *by_trial;
    kz_output_set *output_sets; /* the last one is the snapshot's */
    int output_set_count, waiting;
    kz_buffers snapshot;
} round_state;

kz_status kz_open_verifier(kz_verifier *verifier, kz_job_state *state, int64_t spare_bytes) {
    /* Past this, a second pass of the reference is cheaper than the memory. */
    const int64_t most_extra_bytes = INT64_C(2) << 30;
    int64_t bytes = kz_dense_bytes(&state->layout, KZ_OUT);
    int64_t extra_slots = kz_min(most_extra_bytes, spare_bytes / 2) / kz_max(bytes, 1);
    *verifier = (kz_verifier){state, .slot_limit = (int)kz_min(1 + extra_slots, KZ_MAX_OUTPUT_SETS),
                              .oracle = {&state->guarded, &state->activity->in_op}};
    kz_device *device = state->device;
    if (!device->download)
        return KZ_OK;
    KZ_TRY(device->allocate(device, bytes, &verifier->snapshot_block));
    /* Or a sanitizer would report the download of the gaps between the outputs. */
    return state->positioning.placement == KZ_BARE
               ? device->fill(device, kz_span(verifier->snapshot_block, bytes), 0)
               : KZ_OK;
}

void kz_close_verifier(kz_verifier *verifier) {
    for (int i = 0; i < KZ_MAX_OUTPUT_SETS; i++)
        free(verifier->slots[i]);
    kz_reset_oracle(&verifier->oracle, NULL);
    if (verifier->snapshot_block)
        verifier->state->device->release(verifier->state->device, verifier->snapshot_block);
}

static kz_status generate(kz_verifier *verifier, kz_input_set set) {
    kz_guarded *guarded = &verifier->state->guarded;
    kz_job_state *state = verifier->state;
    state->activity->in_op = verifier->oracle.adapter.on_device;
    kz_status status = kz_make_set(&state->c, set, state->input_words, &guarded->inputs);
    state->activity->in_op = false;
    KZ_TRY(status);
    kz_bind(verifier->state, &verifier->oracle.c, &guarded->live);
    return kz_load_inputs(guarded);
}

kz_status kz_present_inputs(kz_verifier *verifier, kz_input_set inputs) {
    kz_case c = kz_case_of_set(&verifier->state->c, inputs);
    kz_reset_oracle(&verifier->oracle, &c);
    verifier->state->activity->inputs = inputs;
    kz_trace_push("generate");
    kz_status status = generate(verifier, inputs);
    kz_trace_pop();
    return status;
}

static kz_status judge_waiting(round_state *s) {
    kz_output_set *waiting[KZ_MAX_OUTPUT_SETS];
    int count = s->waiting;
    if (count == 0)
        return KZ_OK;
    for (int i = 0; i < count; i++)
        waiting[i] = &s->output_sets[s->output_set_count - count + i];
    s->waiting = 0;
    return kz_judge(&s->verifier->oracle, waiting, count);
}

/* Gives the snapshot a free slot. */
static kz_status make_room(round_state *s) {
    kz_verifier *verifier = s->verifier;
    const kz_layout *layout = &s->state->layout;
    if (s->waiting == verifier->slot_limit)
        KZ_TRY(judge_waiting(s));
    void **slot = &verifier->slots[s->waiting];
    if (!*slot)
        KZ_TRY(kz_host_allocate(kz_dense_bytes(layout, KZ_OUT), slot));
    s->snapshot = kz_dense_buffers(layout, KZ_OUT,
                                   s->state->device->download ? verifier->snapshot_block : *slot);
    return KZ_OK;
}

static bool is_needed_on_host(const round_state *s, const kz_output_set *output_set) {
    const kz_op_adapter *adapter = &s->verifier->oracle.adapter;
    const kz_job_state *state = s->state;
    bool needed = !adapter->on_device || adapter->properties || output_set->device_ratio > 1;
    for (int t = 0; t < state->trial_count; t++)
        needed |= state->dumper.wanted[state->trials[t].index];
    for (int v = 0; v < state->layout.view_count && s->round.before_timing; v++)
        needed |= state->layout.views[v].initial >= 0 && state->layout.views[v].check == KZ_EXACT;
    return needed;
}

/* Makes the snapshot a new output set. */
static kz_status keep_snapshot(round_state *s, kz_precision precision) {
    kz_guarded *guarded = &s->state->guarded;
    kz_device *device = s->state->device;
    kz_oracle *oracle = &s->verifier->oracle;
    void *slot = s->verifier->slots[s->waiting++];
    kz_output_set *output_set = &s->output_sets[s->output_set_count++];
    *output_set = (kz_output_set){.precision = precision, .poison = kz_poison(guarded->pattern)};
    if (oracle->adapter.on_device)
        KZ_TRY(kz_judge_on_device(oracle, &s->snapshot, precision, &output_set->device_ratio));
    if (is_needed_on_host(s, output_set))
        output_set->outputs = kz_dense_buffers(guarded->layout, KZ_OUT, slot);
    if (output_set->outputs.layout && device->download)
        KZ_TRY(device->download(device, slot, s->verifier->snapshot_block,
                                kz_dense_bytes(guarded->layout, KZ_OUT)));
    if (s->round.before_timing)
        kz_note_changes(guarded, &output_set->outputs);
    return KZ_OK;
}

static kz_status keep_outputs(round_state *s, kz_precision precision) {
    KZ_TRY(make_room(s));
    KZ_TRY(kz_gather_outputs(&s->state->guarded, &s->snapshot));
    return keep_snapshot(s, precision);
}

static kz_status collect(round_state *s, const kz_trial *trial, trial_outputs *r, int launch) {
    bool same = s->output_set_count > 0 &&
                s->output_sets[s->output_set_count - 1].precision == trial->precision;
    if (same) {
        int view;
        kz_difference difference;
        KZ_TRY(kz_compare_outputs(&s->state->guarded, &s->snapshot, &view, &difference));
        same = view < 0;
        if (!same && launch > 0)
            *r = (trial_outputs){{r->output_sets[0], r->output_sets[1]}, view, difference};
    }
    if (!same)
        KZ_TRY(keep_outputs(s, trial->precision));
    r->output_sets[launch] = &s->output_sets[s->output_set_count - 1];
    return KZ_OK;
}

static kz_status inspect_launch(kz_job_state *state, kz_trial *trial) {
    kz_device *device = state->device;
    if (!device->inspect || trial->variant->blocks ||
        (trial->adapter && trial->adapter->uncapturable))
        return KZ_OK;
    kz_set_activity(state->activity, trial->index);
    KZ_TRY(
        kz_blame_trial(trial, device->inspect(device, kz_launch_trial, trial, &trial->resources)));
    KZ_TRY(device->wait(device));
    kz_set_activity(state->activity, KZ_NOBODY);
    return KZ_OK;
}

static bool is_excused(const kz_variant *variant) {
    return variant->role == KZ_PEER && variant->excused;
}

static kz_word describe_launch(const round_state *s, int launch) {
    static const char *const launches[MOST_LAUNCHES] = {"", "on its second launch, ",
                                                        "on the workspace that it left, "};
    switch (s->round.inputs.kind) {
    case KZ_OWN_SET:
        return kz_format("%s", s->round.as_sample ? "on its own inputs, " : launches[launch]);
    case KZ_PROBE_SET:
        return kz_format("on a probe's inputs, ");
    case KZ_MIXED_SET:
        return kz_format("on new inputs, with `%s` as before, ",
                         kz_kept_view(&s->state->c, &s->state->layout)->name);
    default:
        return kz_format("on new inputs, ");
    }
}

static void decide_verdict(const round_state *s, kz_trial *trial, const trial_outputs *r) {
    for (int launch = 0; launch < MOST_LAUNCHES && r->output_sets[launch]; launch++) {
        if (trial->verdict != KZ_PASS)
            return;
        const kz_findings *found = &r->output_sets[launch]->findings;
        if (!trial->judged)
            trial->findings = *found;
        trial->judged = true;
        trial->findings.error_ratio = fmax(trial->findings.error_ratio, found->error_ratio);
        if (found->error_ratio > 1 && found->beyond_peers && is_excused(trial->variant)) {
            kz_set_message("this peer cannot do %s: %s", found->beyond_peers, found->detail);
            kz_end_trial(trial, KZ_SKIP);
        } else if (found->error_ratio > 1) {
            kz_set_message("%s%s%s", s->round.as_sample ? "in a timed sample " : "",
                           describe_launch(s, launch).text, found->detail);
            kz_end_trial(trial, KZ_FAIL);
        }
    }
    if (r->output_sets[0] && r->output_sets[0]->findings.blind &&
        s->round.inputs.kind == KZ_OWN_SET) {
        const char *remark = r->output_sets[0]->findings.detail;
        kz_set_message(
            "rounding errors are as large as the result here, so even zeros would pass%s%s",
            *remark ? "; " : "", remark);
        kz_end_trial(trial, KZ_UNVERIFIED);
    }
    if (trial->variant->deterministic && r->difference.count > 0) {
        const kz_view *view = &s->state->layout.views[r->differing_view];
        kz_set_message("declares itself deterministic, but two launches differ in %" PRId64
                       " byte%s, from %s",
                       r->difference.count, kz_plural(r->difference.count),
                       kz_element_name(view, r->difference.first / kz_type_size(view->type)).text);
        kz_end_trial(trial, KZ_FAIL);
    }
}

/* Slots are reused, so a trial that is to be dumped is judged while its outputs are at hand. */
static kz_status dump_if_wanted(round_state *s, kz_trial *trial, const trial_outputs *r,
                                bool is_first) {
    const kz_dumper *dumper = &s->state->dumper;
    if (!dumper->wanted[trial->index])
        return KZ_OK;
    KZ_TRY(judge_waiting(s));
    decide_verdict(s, trial, r);
    if (trial->verdict != KZ_FAIL && !(dumper->passes && is_first))
        return KZ_OK;
    trial->dumped = true;
    return dumper->dump(dumper->closure, trial, &s->output_sets[s->output_set_count - 1].outputs);
}

static kz_status try_variant(round_state *s, kz_trial *trial, trial_outputs *r) {
    int launches = s->round.launches;
    launches += launches == ON_USED_WORKSPACE && trial->workspace_bytes > 0;
    for (int launch = 0; launch < launches && trial->verdict == KZ_PASS; launch++) {
        bool is_first = !trial->launched;
        KZ_TRY(kz_launch_poisoned(trial, (kz_launch_plan){s->round.first_pattern + launch,
                                                          launch == ON_USED_WORKSPACE, launch == 0,
                                                          s->round.for_profiler && !s->round.hot}));
        if (trial->verdict != KZ_PASS)
            break;
        KZ_TRY(collect(s, trial, r, launch));
        if (s->round.before_timing && launch == launches - 1)
            KZ_TRY(kz_digest_outputs(&s->state->guarded, &trial->digest));
        KZ_TRY(kz_blame_trial(trial, kz_inspect_guarded(&s->state->guarded)));
        if (is_first && !s->round.for_profiler)
            KZ_TRY(inspect_launch(s->state, trial));
        KZ_TRY(dump_if_wanted(s, trial, r, is_first));
    }
    return KZ_OK;
}

static kz_status try_as_sample(round_state *s, kz_trial *trial, trial_outputs *r) {
    if (trial->verdict != KZ_PASS)
        return KZ_OK;
    KZ_TRY(make_room(s));
    KZ_TRY(kz_launch_poisoned(
        trial, (kz_launch_plan){s->round.first_pattern, .may_decline = true, .cold = !s->round.hot,
                                .clock_us = &trial->sample_us, .snapshot = &s->snapshot}));
    if (trial->verdict != KZ_PASS)
        return KZ_OK;
    KZ_TRY(keep_snapshot(s, trial->precision));
    r->output_sets[0] = &s->output_sets[s->output_set_count - 1];
    KZ_TRY(kz_blame_trial(trial, kz_inspect_guarded(&s->state->guarded)));
    return dump_if_wanted(s, trial, r, false);
}

static kz_status run_round(round_state *s) {
    kz_job_state *state = s->state;
    kz_status status = KZ_OK;
    for (int t = 0; t < state->trial_count && status == KZ_OK; t++)
        if (!s->round.only || s->round.only == &state->trials[t])
            status = (s->round.as_sample ? try_as_sample : try_variant)(s, &state->trials[t],
                                                                        &s->by_trial[t]);
    if (status == KZ_OK)
        status = judge_waiting(s);
    for (int t = 0; t < state->trial_count && status == KZ_OK; t++)
        decide_verdict(s, &state->trials[t], &s->by_trial[t]);
    return status;
}

static kz_status verify_presented(kz_verifier *verifier, kz_round round) {
    kz_job_state *state = verifier->state;
    size_t trials = (size_t)state->trial_count;
    round_state s = {verifier, state, round, .by_trial = calloc(trials, sizeof(trial_outputs)),
                     .output_sets = calloc(trials * MOST_LAUNCHES, sizeof(kz_output_set))};
    kz_status status = s.by_trial && s.output_sets ? run_round(&s) : kz_case_out_of_memory();
    free(s.output_sets);
    free(s.by_trial);
    return status;
}

kz_status kz_verify(kz_verifier *verifier, kz_round round) {
    KZ_TRY(kz_present_inputs(verifier, round.inputs));
    return verify_presented(verifier, round);
}

/* An op may find only from its reference that a probe lies outside its domain. No variant should
 * see such inputs. */
static kz_status ask_about_probe(kz_verifier *verifier) {
    const kz_job_state *state = verifier->state;
    const kz_expected *expected;
    if (!verifier->oracle.adapter.on_device || !verifier->oracle.adapter.expect)
        return KZ_OK;
    for (const kz_trial *t = state->trials; t < state->trials + state->trial_count; t++)
        if (t->verdict == KZ_PASS)
            return kz_expect_on_device(&verifier->oracle, t->precision, &expected);
    return KZ_UNSUPPORTED;
}

/* Gives whether the case has such a set. */
static kz_status verify_optional(kz_verifier *verifier, kz_input_set inputs, bool *exists) {
    kz_status status = kz_present_inputs(verifier, inputs);
    *exists = status != KZ_UNSUPPORTED;
    if (status != KZ_OK)
        return *exists ? status : KZ_OK;
    status = inputs.probe ? ask_about_probe(verifier) : KZ_OK;
    if (status != KZ_OK)
        return status == KZ_UNSUPPORTED ? KZ_OK : status;
    return verify_presented(verifier, (kz_round){inputs, .launches = 1});
}

kz_status kz_verify_mixed(kz_verifier *verifier, uint64_t entropy) {
    bool exists;
    return verify_optional(verifier, (kz_input_set){KZ_MIXED_SET, .entropy = entropy}, &exists);
}

kz_status kz_probe(kz_verifier *verifier) {
    bool exists = true;
    for (int probe = 1; probe <= verifier->state->c.op->probes && exists; probe++)
        KZ_TRY(verify_optional(verifier, (kz_input_set){KZ_PROBE_SET, probe}, &exists));
    return KZ_OK;
}

kz_status kz_fetch_outputs(kz_verifier *verifier, kz_precision precision,
                           kz_output_set *output_set) {
    round_state s = {verifier, verifier->state, .output_sets = output_set};
    return keep_outputs(&s, precision);
}
