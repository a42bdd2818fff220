#include "verify/verifier.h"

#include "support/host.h"
#include "support/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_LAUNCHES = 3, ON_USED_WORKSPACE = 2 };

/* What a trial's launches left. */
typedef struct {
    kz_exhibit *exhibits[MOST_LAUNCHES];
    int differing_view;
    kz_difference difference; /* between two of its launches */
} record;

typedef struct {
    kz_verifier *verifier;
    kz_rig *rig;
    kz_round round;
    record *records;
    kz_exhibit *exhibits; /* the last one is the snapshot's */
    int exhibit_count, waiting;
    kz_buffers snapshot;
} proceedings;

kz_status kz_open_verifier(kz_verifier *verifier, kz_rig *rig, int64_t spare_bytes) {
    /* Past this, a second pass of the reference is cheaper than the memory. */
    const int64_t most_extra_bytes = INT64_C(2) << 30;
    int64_t bytes = kz_dense_bytes(&rig->layout, KZ_OUT);
    int64_t extra_slots = kz_min(most_extra_bytes, spare_bytes / 2) / kz_max(bytes, 1);
    *verifier = (kz_verifier){rig, .slot_limit = (int)kz_min(1 + extra_slots, KZ_MAX_EXHIBITS)};
    kz_device *device = rig->device;
    if (!device->download)
        return KZ_OK;
    KZ_TRY(device->allocate(device, bytes, &verifier->snapshot_block));
    /* Or a sanitizer would report the download of the gaps between the outputs. */
    return rig->siting.placement == KZ_BARE
               ? device->fill(device, kz_span(verifier->snapshot_block, bytes), 0)
               : KZ_OK;
}

void kz_close_verifier(kz_verifier *verifier) {
    for (int i = 0; i < KZ_MAX_EXHIBITS; i++)
        free(verifier->slots[i]);
    free(verifier->facts);
    if (verifier->snapshot_block)
        verifier->rig->device->release(verifier->rig->device, verifier->snapshot_block);
}

static kz_status generate(proceedings *p) {
    const kz_op *op = p->verifier->c.op;
    kz_stage *stage = &p->rig->stage;
    KZ_TRY(op->generate(&p->verifier->c, &stage->inputs));
    if (op->admit)
        KZ_TRY(op->admit(&p->verifier->c, &stage->inputs));
    kz_bind(p->rig, &p->verifier->c, &stage->live);
    return kz_load_inputs(stage);
}

static kz_status judge_waiting(proceedings *p) {
    kz_exhibit *waiting[KZ_MAX_EXHIBITS];
    int count = p->waiting;
    if (count == 0)
        return KZ_OK;
    for (int i = 0; i < count; i++)
        waiting[i] = &p->exhibits[p->exhibit_count - count + i];
    p->waiting = 0;
    kz_trace_push("reference");
    kz_status status = KZ_OK;
    if (p->verifier->c.op->study && !p->verifier->facts)
        status =
            p->verifier->c.op->study(&p->verifier->c, &p->rig->stage.inputs, &p->verifier->facts);
    if (status == KZ_OK)
        status =
            kz_judge(&p->verifier->c, &p->rig->stage.inputs, p->verifier->facts, waiting, count);
    kz_trace_pop();
    return status;
}

/* Makes the outputs on the device the snapshot, and brings them to the host as a new exhibit. */
static kz_status keep_outputs(proceedings *p, kz_precision precision) {
    kz_verifier *verifier = p->verifier;
    kz_stage *stage = &p->rig->stage;
    kz_device *device = p->rig->device;
    int64_t bytes = kz_dense_bytes(stage->layout, KZ_OUT);
    if (p->waiting == verifier->slot_limit)
        KZ_TRY(judge_waiting(p));
    void **slot = &verifier->slots[p->waiting];
    if (!*slot)
        KZ_TRY(kz_host_allocate(bytes, slot));
    p->snapshot = kz_dense_buffers(stage->layout, KZ_OUT,
                                   device->download ? verifier->snapshot_block : *slot);
    KZ_TRY(kz_gather_outputs(stage, &p->snapshot));
    if (device->download)
        KZ_TRY(device->download(device, *slot, verifier->snapshot_block, bytes));
    kz_exhibit *exhibit = &p->exhibits[p->exhibit_count++];
    *exhibit = (kz_exhibit){kz_dense_buffers(stage->layout, KZ_OUT, *slot), precision,
                            kz_poison(stage->pattern)};
    p->waiting++;
    if (p->round.before_timing)
        kz_note_changes(stage, &exhibit->outputs);
    return KZ_OK;
}

static kz_status collect(proceedings *p, const kz_trial *trial, record *r, int launch) {
    bool same = p->exhibit_count > 0 &&
                p->exhibits[p->exhibit_count - 1].precision == trial->variant->precision;
    if (same) {
        int view;
        kz_difference difference;
        KZ_TRY(kz_compare_outputs(&p->rig->stage, &p->snapshot, &view, &difference));
        same = view < 0;
        if (!same && launch > 0)
            *r = (record){{r->exhibits[0], r->exhibits[1]}, view, difference};
    }
    if (!same)
        KZ_TRY(keep_outputs(p, trial->variant->precision));
    r->exhibits[launch] = &p->exhibits[p->exhibit_count - 1];
    return KZ_OK;
}

/* A check's KZ_FAILED ends the trial; any other failure is the device's. */
static kz_status charge(kz_trial *trial, kz_status status) {
    if (status != KZ_FAILED)
        return status;
    kz_end_trial(trial, KZ_FAIL);
    return KZ_OK;
}

/* After a variant's first launch, its inputs and the poison wait behind the gate. Work that it puts
 * on another stream then runs too early, and is found wrong; in the timer it would have been free.
 * The first launch is never gated, since loading its kernels may wait for the device. */
static kz_status launch_poisoned(proceedings *p, kz_trial *trial, int launch) {
    static const struct timespec head_start = {.tv_nsec = 100000};
    kz_device *device = p->rig->device;
    bool gated =
        device->close_gate && trial->launched && !trial->variant->blocks && !trial->outlasts_gate;
    if (gated)
        KZ_TRY(device->close_gate(device));
    KZ_TRY(kz_reset_stage(&p->rig->stage, p->round.first_pattern + launch, trial->workspace_bytes));
    KZ_TRY(
        kz_poison_stage(&p->rig->stage, launch == ON_USED_WORKSPACE ? 0 : trial->workspace_bytes));
    if (p->round.for_profiler && !p->round.hot)
        KZ_TRY(device->evict(device));

    kz_set_activity(p->rig->activity, trial->contender);
    kz_set_message("no reason given");
    kz_status status = kz_launch_trial(trial);
    if (status != KZ_OK) {
        /* A variant may decline a set of inputs, but not one that it has already done. */
        bool declined = status == KZ_UNSUPPORTED && launch == 0;
        kz_set_message("%s%s", declined ? "" : "did not launch: ", kz_message());
        kz_end_trial(trial, declined ? KZ_SKIP : KZ_FAIL);
    }
    if (gated) {
        nanosleep(&head_start, NULL);
        trial->outlasts_gate = !device->open_gate(device);
    }
    trial->launched = true;
    status = device->wait(device);
    if (status == KZ_FAILED)
        kz_set_message("did not launch: %s", kz_message());
    KZ_TRY(charge(trial, status));
    kz_set_activity(p->rig->activity, KZ_NOBODY);
    return KZ_OK;
}

static kz_status inspect_launch(kz_rig *rig, kz_trial *trial) {
    kz_device *device = rig->device;
    if (!device->inspect || trial->variant->blocks)
        return KZ_OK;
    kz_set_activity(rig->activity, trial->contender);
    KZ_TRY(charge(trial, device->inspect(device, kz_launch_trial, trial, &trial->resources)));
    KZ_TRY(device->wait(device));
    kz_set_activity(rig->activity, KZ_NOBODY);
    return KZ_OK;
}

static kz_status try_variant(proceedings *p, kz_trial *trial, record *r) {
    int launches = p->round.launches;
    launches += launches == ON_USED_WORKSPACE && trial->workspace_bytes > 0;
    for (int launch = 0; launch < launches && trial->verdict == KZ_PASS; launch++) {
        bool is_first = !trial->launched;
        KZ_TRY(launch_poisoned(p, trial, launch));
        if (trial->verdict != KZ_PASS)
            break;
        KZ_TRY(collect(p, trial, r, launch));
        if (p->round.before_timing && launch == launches - 1)
            KZ_TRY(kz_digest_outputs(&p->rig->stage, &trial->digest));
        KZ_TRY(charge(trial, kz_inspect_stage(&p->rig->stage)));
        if (is_first && !p->round.for_profiler)
            KZ_TRY(inspect_launch(p->rig, trial));
    }
    return KZ_OK;
}

static void pass_verdict(const proceedings *p, kz_trial *trial, const record *r) {
    static const char *const when[MOST_LAUNCHES] = {"", "on its second launch, ",
                                                    "on the workspace that it left, "};
    for (int launch = 0; launch < MOST_LAUNCHES && r->exhibits[launch]; launch++) {
        if (trial->verdict != KZ_PASS)
            return;
        const kz_findings *found = &r->exhibits[launch]->findings;
        if (!trial->judged)
            trial->findings = *found;
        trial->judged = true;
        trial->findings.error_ratio = fmax(trial->findings.error_ratio, found->error_ratio);
        if (found->error_ratio > 1) {
            kz_set_message("%s%s", p->round.input_set ? "on new inputs, " : when[launch],
                           found->detail);
            kz_end_trial(trial, KZ_FAIL);
        }
    }
    if (trial->variant->deterministic && r->difference.count > 0) {
        const kz_view *view = &p->rig->layout.views[r->differing_view];
        kz_set_message("declares itself deterministic, but two launches differ in %" PRId64
                       " byte%s, from %s",
                       r->difference.count, kz_plural(r->difference.count),
                       kz_element_name(view, r->difference.first / kz_type_size(view->type)).text);
        kz_end_trial(trial, KZ_FAIL);
    }
}

static kz_status conduct(proceedings *p) {
    kz_rig *rig = p->rig;
    kz_trace_push("generate");
    kz_status status = generate(p);
    kz_trace_pop();
    for (int t = 0; t < rig->trial_count && status == KZ_OK; t++)
        status = try_variant(p, &rig->trials[t], &p->records[t]);
    if (status == KZ_OK)
        status = judge_waiting(p);
    for (int t = 0; t < rig->trial_count && status == KZ_OK; t++)
        pass_verdict(p, &rig->trials[t], &p->records[t]);
    return status;
}

kz_status kz_verify(kz_verifier *verifier, kz_round round) {
    kz_rig *rig = verifier->rig;
    size_t trials = (size_t)rig->trial_count;
    proceedings p = {verifier, rig, round, .records = calloc(trials, sizeof(record)),
                     .exhibits = calloc(trials * MOST_LAUNCHES, sizeof(kz_exhibit))};
    /* Seeds are below 2^53, so the second set is no other case's first. */
    verifier->c = rig->c;
    verifier->c.seed |= (uint64_t)round.input_set << 63;
    free(verifier->facts);
    verifier->facts = NULL;
    kz_status status =
        p.records && p.exhibits ? conduct(&p) : kz_fail(KZ_NO_MEMORY, "out of host memory");
    free(p.exhibits);
    free(p.records);
    return status;
}

kz_status kz_audit(kz_verifier *verifier, kz_trial *trial) {
    uint64_t digest;
    KZ_TRY(kz_digest_outputs(&verifier->rig->stage, &digest));
    if (digest == trial->digest)
        return KZ_OK;
    /* One change is allowed even so, since a later variant may have widened what is hashed. */
    if (trial->audits++ > 0)
        return trial->variant->deterministic
                   ? kz_fail(KZ_FAILED, "declares itself deterministic, but its bits keep changing")
                   : KZ_OK;
    kz_exhibit exhibit;
    proceedings p = {verifier, verifier->rig, .exhibits = &exhibit};
    KZ_TRY(keep_outputs(&p, trial->variant->precision));
    KZ_TRY(judge_waiting(&p));
    trial->digest = digest;
    trial->findings.error_ratio = fmax(trial->findings.error_ratio, exhibit.findings.error_ratio);
    return exhibit.findings.error_ratio > 1 ? kz_fail(KZ_FAILED, "%s", exhibit.findings.detail)
                                            : KZ_OK;
}
