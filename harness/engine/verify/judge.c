#include "verify/judge.h"

#include "support/host.h"
#include "verify/compare.h"

#include <stdlib.h>
#include <string.h>

/* Output sets that share a reference, and what has been seen of each one's views. */
typedef struct {
    const kz_case *c;
    const kz_buffers *inputs;
    kz_output_set *output_sets[KZ_MAX_OUTPUT_SETS];
    int count;
    kz_comparison seen[KZ_MAX_OUTPUT_SETS][KZ_MAX_VIEWS];
} hearing;

static bool is_compared(const kz_view *view) {
    return (view->access & KZ_OUT) && view->check != KZ_PROPERTY;
}

static int64_t want_size(const kz_view *view) {
    return view->check == KZ_BOUNDED ? (int64_t)sizeof(kz_bounded) : kz_type_size(view->type);
}

static int64_t want_bytes(const kz_op *op, const kz_view *view) {
    return is_compared(view) ? want_size(view) * (op->elementwise ? KZ_CHUNK : view->count) : 0;
}

int64_t kz_judging_bytes(const kz_op *op, const kz_layout *layout) {
    int64_t bytes = 0;
    for (int v = 0; v < layout->view_count; v++)
        bytes += want_bytes(op, &layout->views[v]);
    return bytes;
}

static kz_status allocate_want(const hearing *h, kz_expectation *expected) {
    const kz_layout *layout = h->inputs->layout;
    *expected = (kz_expectation){.want = {layout}, .precision = h->output_sets[0]->precision};
    for (int v = 0; v < layout->view_count; v++)
        if (is_compared(&layout->views[v]))
            KZ_TRY(
                kz_host_allocate(want_bytes(h->c->op, &layout->views[v]), &expected->want.data[v]));
    return KZ_OK;
}

static void free_want(kz_expectation *expected) {
    for (int v = 0; v < KZ_MAX_VIEWS; v++)
        free(expected->want.data[v]);
}

static kz_status run_reference(const hearing *h, kz_expectation *expected) {
    const kz_layout *layout = h->inputs->layout;
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        if (!is_compared(view))
            continue;
        int64_t size = want_size(view);
        int64_t bytes = size * (h->c->op->elementwise ? expected->count : view->count);
        if (view->check == KZ_EXACT && view->initial >= 0)
            kz_host_copy(expected->want.data[v],
                         (const char *)h->inputs->data[view->initial] + expected->first * size,
                         bytes);
        else
            memset(expected->want.data[v], 0, (size_t)bytes);
    }
    return h->c->op->reference(h->c, h->inputs, expected);
}

/* Compares the chunk of view v that starts at `first`, for every output set. */
static void compare_chunk(hearing *h, const kz_expectation *expected, int v, int64_t first) {
    kz_chunk chunk;
    chunk.view = &h->inputs->layout->views[v];
    chunk.first = first;
    chunk.count = kz_min(KZ_CHUNK, chunk.view->count - first);
    if (!is_compared(chunk.view) || chunk.count <= 0)
        return;
    chunk.want =
        (const char *)expected->want.data[v] + (first - expected->first) * want_size(chunk.view);
    kz_prepare_chunk(&chunk);
    for (int e = 0; e < h->count; e++) {
        const kz_output_set *output_set = h->output_sets[e];
        kz_compare_chunk(&chunk, output_set->outputs.data[v], output_set->poison, &h->seen[e][v]);
        if (output_set->envelope)
            kz_widen_envelope(output_set->envelope, v, &chunk);
    }
}

static void merge(hearing *h, const hearing *part) {
    for (int e = 0; e < h->count; e++)
        for (int v = 0; v < h->inputs->layout->view_count; v++)
            kz_merge_comparison(&h->seen[e][v], &part->seen[e][v]);
}

/* Without `whole`, each thread asks the reference for the chunks that it compares. */
static kz_status compare_all(hearing *h, int64_t elements, const kz_expectation *whole) {
    const hearing blank = *h;
    kz_status status = KZ_OK;
    char message[KZ_MESSAGE_SIZE] = ""; /* each thread has its own, and this one's must travel */
#pragma omp parallel if (elements > INT64_C(4) * KZ_CHUNK)
    {
        hearing part = blank;
        kz_expectation own = {0};
        kz_status outcome = whole ? KZ_OK : allocate_want(&part, &own);
#pragma omp for schedule(monotonic : dynamic, 4)
        for (int64_t first = 0; first < elements; first += KZ_CHUNK) {
            own.first = first;
            own.count = kz_min(KZ_CHUNK, elements - first);
            if (!whole && outcome == KZ_OK)
                outcome = run_reference(&part, &own);
            for (int v = 0; v < part.inputs->layout->view_count && outcome == KZ_OK; v++)
                compare_chunk(&part, whole ? whole : &own, v, first);
        }
        free_want(&own);
#pragma omp critical
        {
            merge(h, &part);
            if (outcome != KZ_OK && status == KZ_OK) {
                status = outcome;
                kz_append(message, sizeof message, "%s", kz_message());
            }
        }
    }
    return status == KZ_OK ? KZ_OK : kz_fail(status, "%s", message);
}

static kz_status hear(hearing *h) {
    const kz_layout *layout = h->inputs->layout;
    int64_t elements = 0;
    for (int v = 0; v < layout->view_count; v++)
        if (is_compared(&layout->views[v]))
            elements = kz_max(elements, layout->views[v].count);
    if (elements == 0)
        return KZ_OK;

    kz_status status;
    if (h->c->op->elementwise) {
        status = compare_all(h, elements, NULL);
    } else {
        kz_expectation whole;
        status = allocate_want(h, &whole);
        if (status == KZ_OK)
            status = run_reference(h, &whole);
        if (status == KZ_OK)
            status = compare_all(h, elements, &whole);
        free_want(&whole);
    }
    for (int e = 0; e < h->count; e++)
        for (int v = 0; v < layout->view_count; v++)
            kz_report_comparison(&h->seen[e][v], &layout->views[v],
                                 h->output_sets[e]->outputs.data[v], &h->output_sets[e]->findings);
    return status;
}

/* An output that nothing looks at would pass whatever it held. */
static kz_status check_coverage(const kz_op *op, const kz_layout *layout) {
    int64_t common = -1;
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        if ((view->access & KZ_OUT) && (is_compared(view) ? !op->reference : !op->properties))
            return kz_fail(KZ_BAD_INPUT, "%s has no `%s` to check `%s` with", op->name,
                           is_compared(view) ? "reference" : "properties", view->name);
        if (!is_compared(view) || !op->elementwise)
            continue;
        if (common >= 0 && view->count != common)
            return kz_fail(KZ_BAD_INPUT, "%s is elementwise, but its outputs differ in size",
                           op->name);
        common = view->count;
    }
    return KZ_OK;
}

kz_status kz_judge(const kz_case *c, const kz_buffers *inputs, const void *facts,
                   kz_output_set *const *output_sets, int count) {
    KZ_TRY(check_coverage(c->op, inputs->layout));
    /* A bound may depend on the declared precision, so each precision has its own reference. */
    for (kz_precision precision = KZ_PRECISION_F32; precision < KZ_PRECISIONS; precision++) {
        hearing h = {.c = c, .inputs = inputs};
        for (int e = 0; e < count; e++)
            if (output_sets[e]->precision == precision)
                h.output_sets[h.count++] = output_sets[e];
        if (h.count > 0)
            KZ_TRY(hear(&h));
    }
    for (int e = 0; e < count && c->op->properties; e++) {
        kz_evidence evidence = {inputs, &output_sets[e]->outputs, facts, output_sets[e]->precision};
        KZ_TRY(c->op->properties(c, &evidence, &output_sets[e]->findings));
    }
    return KZ_OK;
}
