#include "verify/judge.h"

#include "cases/elements.h"
#include "support/trace.h"

/* Output sets of one precision, and what has been seen of each one's views. */
typedef struct {
    kz_oracle *oracle;
    kz_precision precision;
    const kz_buffers *rounded; /* optional: gets the expected values */
    kz_output_set *output_sets[KZ_MAX_OUTPUT_SETS];
    int count;
    kz_comparison seen[KZ_MAX_OUTPUT_SETS][KZ_MAX_VIEWS];
} pass;

static void round_chunk(const kz_chunk *chunk, void *data) {
    kz_type type = chunk->view->type;
    for (int64_t i = 0; i < chunk->count; i++)
        kz_set_element(type, data, chunk->first + i,
                       chunk->view->check == KZ_EXACT
                           ? kz_element_at(type, chunk->want, i)
                           : kz_narrow(type, ((const kz_bounded *)chunk->want)[i].want));
}

/* Compares the chunk of view v that starts at `first`, for every output set. */
static void compare_chunk(pass *p, const kz_expected *expected, int v, int64_t first) {
    kz_bounded joined[KZ_CHUNK];
    kz_chunk chunk;
    chunk.view = &p->oracle->guarded->layout->views[v];
    chunk.first = first;
    chunk.count = kz_min(KZ_CHUNK, chunk.view->count - first);
    if (!kz_is_compared(chunk.view) || chunk.count <= 0)
        return;
    int64_t start = first - expected->first;
    if (chunk.view->check == KZ_EXACT) {
        chunk.want = (const char *)expected->want[v] + start * kz_type_size(chunk.view->type);
    } else if (expected->interleaved) {
        chunk.want = (const kz_bounded *)expected->want[v] + start;
    } else {
        kz_expected_array array = kz_expected_array_of(expected, v);
        for (int64_t i = 0; i < chunk.count; i++)
            joined[i] = kz_expected_at(&array, start + i);
        chunk.want = joined;
    }
    if (p->rounded)
        round_chunk(&chunk, p->rounded->data[v]);
    kz_prepare_chunk(&chunk);
    for (int s = 0; s < p->count; s++) {
        const kz_output_set *output_set = p->output_sets[s];
        kz_compare_chunk(&chunk, output_set->outputs.data[v], output_set->poison, &p->seen[s][v]);
        if (output_set->envelope)
            kz_widen_envelope(output_set->envelope, v, &chunk);
    }
}

/* Without `whole`, each thread asks the op for the chunks that it compares. */
static kz_status compare_all(pass *p, int64_t elements, const kz_expected *whole) {
    const pass blank = *p;
    const int views = p->oracle->guarded->layout->view_count;
    kz_status status = KZ_OK;
    char message[KZ_MESSAGE_SIZE] = ""; /* each thread has its own, and this one's must travel */
#pragma omp parallel if (elements > INT64_C(4) * KZ_CHUNK)
    {
        pass part = blank;
        kz_expected own = {0};
        kz_status outcome = KZ_OK;
#pragma omp for schedule(monotonic : dynamic, 4)
        for (int64_t first = 0; first < elements; first += KZ_CHUNK) {
            if (!whole && outcome == KZ_OK)
                outcome = kz_expect_on_host(part.oracle, part.precision, first,
                                            kz_min(KZ_CHUNK, elements - first), &own);
            for (int v = 0; v < views && outcome == KZ_OK; v++)
                compare_chunk(&part, whole ? whole : &own, v, first);
        }
        kz_release_expected(part.oracle, &own);
#pragma omp critical
        {
            for (int s = 0; s < p->count; s++)
                for (int v = 0; v < views; v++)
                    kz_merge_comparison(&p->seen[s][v], &part.seen[s][v]);
            if (outcome != KZ_OK && status == KZ_OK) {
                status = outcome;
                kz_append(message, sizeof message, "%s", kz_message());
            }
        }
    }
    return status == KZ_OK ? KZ_OK : kz_fail(status, "%s", message);
}

static int64_t most_elements(const kz_layout *layout) {
    int64_t elements = 0;
    for (int v = 0; v < layout->view_count; v++)
        if (kz_is_compared(&layout->views[v]))
            elements = kz_max(elements, layout->views[v].count);
    return elements;
}

static kz_status run_pass(pass *p) {
    const kz_layout *layout = p->oracle->guarded->layout;
    int64_t elements = most_elements(layout);
    if (elements == 0)
        return KZ_OK;
    kz_expected whole = {0};
    bool by_range = kz_is_asked_by_range(p->oracle);
    kz_status status = by_range ? KZ_OK : kz_expect_on_host(p->oracle, p->precision, 0, 0, &whole);
    if (status == KZ_OK)
        status = compare_all(p, elements, by_range ? NULL : &whole);
    kz_release_expected(p->oracle, &whole);
    for (int s = 0; s < p->count; s++)
        for (int v = 0; v < layout->view_count; v++)
            kz_report_comparison(&p->seen[s][v], &layout->views[v],
                                 p->output_sets[s]->outputs.data[v], &p->output_sets[s]->findings);
    return status;
}

kz_status kz_round_expected(kz_oracle *oracle, const kz_buffers *outputs) {
    KZ_TRY(kz_check_coverage(oracle));
    return run_pass(&(pass){oracle, KZ_PRECISION_F32, outputs});
}

kz_status kz_judge_on_device(kz_oracle *oracle, const kz_buffers *outputs, kz_precision precision,
                             double *ratio) {
    const kz_layout *layout = outputs->layout;
    kz_device *device = oracle->guarded->device;
    const kz_expected *expected;
    *ratio = 0;
    KZ_TRY(kz_check_coverage(oracle));
    if (!oracle->adapter.expect)
        return KZ_OK;
    /* Even with nothing to compare, since `properties` may rest on what it has found. */
    KZ_TRY(kz_expect_on_device(oracle, precision, &expected));
    if (most_elements(layout) == 0)
        return KZ_OK;
    kz_bounded_output bounded[KZ_MAX_VIEWS];
    kz_region_pair exact[KZ_MAX_VIEWS];
    int bounded_count = 0, exact_count = 0;
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        if (!kz_is_compared(view) || view->count == 0)
            continue;
        if (view->check == KZ_BOUNDED)
            bounded[bounded_count++] =
                (kz_bounded_output){*kz_type_info_of(view->type), outputs->data[v], view->count,
                                    kz_expected_array_of(expected, v)};
        else
            exact[exact_count++] =
                (kz_region_pair){kz_span(outputs->data[v], kz_view_bytes(view)),
                                 kz_span((void *)expected->want[v], kz_view_bytes(view))};
    }
    KZ_TRY(device->worst_ratio(device, bounded, bounded_count, ratio));
    KZ_TRY(device->compare(device, exact, exact_count));
    for (int i = 0; i < exact_count; i++)
        *ratio = exact[i].found.count ? KZ_HOPELESS : *ratio;
    return KZ_OK;
}

static kz_status judge(kz_oracle *oracle, kz_output_set *const *output_sets, int count) {
    const kz_op_adapter *adapter = &oracle->adapter;
    const kz_buffers *inputs = &oracle->guarded->inputs;
    if (adapter->study && !oracle->facts)
        KZ_TRY(adapter->study(&oracle->c, inputs, &oracle->facts));
    KZ_TRY(kz_check_coverage(oracle));
    /* A bound may depend on the declared precision, so each precision has a pass of its own. */
    for (kz_precision precision = KZ_PRECISION_F32; precision < KZ_PRECISIONS; precision++) {
        pass p = {oracle, precision};
        for (int s = 0; s < count; s++)
            if (output_sets[s]->precision == precision &&
                (!adapter->on_device || output_sets[s]->device_ratio > 1))
                p.output_sets[p.count++] = output_sets[s];
        if (p.count > 0)
            KZ_TRY(run_pass(&p));
    }
    for (int s = 0; s < count; s++) {
        kz_output_set *set = output_sets[s];
        kz_evidence evidence = {inputs, &set->outputs, oracle->facts, set->precision};
        kz_require(&set->findings, set->device_ratio, 1, "the device found a wrong element");
        if (adapter->properties)
            KZ_TRY(adapter->properties(&oracle->c, &evidence, &set->findings));
    }
    return KZ_OK;
}

kz_status kz_judge(kz_oracle *oracle, kz_output_set *const *output_sets, int count) {
    kz_trace_push("reference");
    kz_status status = judge(oracle, output_sets, count);
    kz_trace_pop();
    return status;
}
