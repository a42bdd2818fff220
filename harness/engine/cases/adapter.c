#include "cases/adapter.h"

#include "support/host.h"

#include <stdlib.h>
#include <string.h>

void kz_expect(kz_expected *expected, const char *name, const void *want, const void *error) {
    int v = kz_view_index(expected->inputs->layout, name);
    if (v < 0)
        return;
    expected->want[v] = want;
    expected->error[v] = error;
}

static int64_t want_size(const kz_view *view) {
    return view->check == KZ_BOUNDED ? (int64_t)sizeof(kz_bounded) : kz_type_size(view->type);
}

static int64_t want_bytes(const kz_op *op, const kz_view *view) {
    return kz_is_compared(view) ? want_size(view) * (op->elementwise ? KZ_CHUNK : view->count) : 0;
}

int64_t kz_reference_bytes(const kz_op *op, const kz_layout *layout) {
    int64_t bytes = 0;
    for (int v = 0; v < layout->view_count && !op->adapted; v++)
        bytes += want_bytes(op, &layout->views[v]);
    return bytes;
}

/* The arrays of the first range serve the later ones too. */
static kz_status expect_by_reference(kz_expected *expected) {
    const kz_op *op = expected->c->op;
    const kz_layout *layout = expected->inputs->layout;
    kz_expectation filled = {{layout}, expected->first, expected->count, expected->precision};
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        if (!kz_is_compared(view))
            continue;
        void *want = (void *)expected->want[v];
        if (!want)
            KZ_TRY(kz_host_allocate(want_bytes(op, view), &want));
        expected->want[v] = filled.want.data[v] = want;
        int64_t size = want_size(view);
        int64_t bytes = size * (op->elementwise ? filled.count : view->count);
        if (view->check == KZ_EXACT && view->initial >= 0)
            kz_host_copy(want, (char *)expected->inputs->data[view->initial] + filled.first * size,
                         bytes);
        else
            memset(want, 0, (size_t)bytes);
    }
    expected->interleaved = true;
    return op->reference(expected->c, expected->inputs, &filled);
}

static void release_reference(kz_expected *expected) {
    for (int v = 0; v < KZ_MAX_VIEWS; v++)
        free((void *)expected->want[v]);
}

kz_op_adapter kz_adapter_of(const kz_op *op) {
    kz_op_adapter a = {0};
    if (op->adapted)
        memcpy(&a, op->adapter, (size_t)kz_min((int64_t)op->adapter->size, sizeof a));
    else if (op->reference)
        a = (kz_op_adapter){sizeof a, expect_by_reference, release_reference};
    a.generate = a.generate ? a.generate : op->generate;
    a.reconcile = a.reconcile ? a.reconcile : op->reconcile;
    a.admit = a.admit ? a.admit : op->admit;
    a.bind = a.bind ? a.bind : op->bind;
    a.study = a.study ? a.study : op->study;
    a.properties = a.properties ? a.properties : op->properties;
    a.input_layout = a.input_layout ? a.input_layout : op->layout;
    return a;
}
