#include "verify/expected.h"

#include "support/host.h"
#include "support/trace.h"

#include <stdlib.h>

static void release(const kz_oracle *oracle, kz_expected *expected) {
    if (expected->c && oracle->adapter.release)
        oracle->adapter.release(expected);
    *expected = (kz_expected){0};
}

void kz_reset_oracle(kz_oracle *oracle, const kz_case *c) {
    for (int precision = 0; precision < KZ_PRECISIONS; precision++)
        release(oracle, &oracle->kept[precision]);
    free(oracle->facts);
    oracle->facts = NULL;
    if (c) {
        oracle->c = *c;
        oracle->adapter = kz_adapter_of(c->op);
    }
}

bool kz_is_asked_by_range(const kz_oracle *oracle) {
    return oracle->c.op->elementwise && !oracle->adapter.on_device;
}

kz_status kz_check_coverage(const kz_oracle *oracle) {
    const kz_layout *layout = oracle->guarded->layout;
    const char *op = oracle->c.op->name;
    int64_t common = -1;
    for (const kz_view *view = layout->views; view < layout->views + layout->view_count; view++) {
        if (kz_is_compared(view) && !oracle->adapter.expect)
            return kz_fail(KZ_BAD_INPUT, "%s has no `%s` to check `%s` with", op,
                           oracle->c.op->adapted ? "expect" : "reference", view->name);
        if (view->access & KZ_OUT && !kz_is_compared(view) && !oracle->adapter.properties)
            return kz_fail(KZ_BAD_INPUT, "%s has no `properties` to check `%s` with", op,
                           view->name);
        if (!kz_is_compared(view) || !kz_is_asked_by_range(oracle))
            continue;
        if (common >= 0 && view->count != common)
            return kz_fail(KZ_BAD_INPUT, "%s is elementwise, but its outputs differ in size", op);
        common = view->count;
    }
    return KZ_OK;
}

static bool is_f32_or_f64(kz_type type) {
    return type == KZ_F32 || type == KZ_F64;
}

static kz_status ask(kz_oracle *oracle, kz_precision precision, kz_expected *expected) {
    const kz_layout *layout = oracle->guarded->layout;
    if (!expected->c)
        expected->want_type = expected->error_type = KZ_F64;
    expected->c = &oracle->c;
    expected->precision = precision;
    expected->inputs = &oracle->guarded->inputs;
    KZ_TRY(oracle->adapter.expect(expected));
    for (int v = 0; v < layout->view_count; v++)
        if (kz_is_compared(&layout->views[v]) && layout->views[v].count > 0 && !expected->want[v])
            return kz_fail(KZ_BAD_INPUT, "%s gave no `want` for `%s`", oracle->c.op->name,
                           layout->views[v].name);
    if (!is_f32_or_f64(expected->want_type) || !is_f32_or_f64(expected->error_type))
        return kz_fail(KZ_BAD_INPUT, "%s gave a `want` or an `error` that is neither f32 nor f64",
                       oracle->c.op->name);
    return KZ_OK;
}

/* The op may use any stream, so the device is idle before it starts, and after it has ended. */
kz_status kz_expect_on_device(kz_oracle *oracle, kz_precision precision,
                              const kz_expected **expected) {
    kz_device *device = oracle->guarded->device;
    kz_expected *kept = &oracle->kept[precision];
    *expected = kept;
    if (kept->c)
        return KZ_OK;
    KZ_TRY(device->wait(device));
    *kept = (kz_expected){.device_inputs = &oracle->guarded->pristine,
                          .context = &device->context,
                          .device_index = device->info.index};
    kz_trace_push("reference");
    if (oracle->in_op)
        *oracle->in_op = true;
    kz_status status = ask(oracle, precision, kept);
    /* Even after a refusal, since a fault that the op left behind would be laid on a variant. */
    kz_status waited = device->wait(device);
    status = waited == KZ_OK ? status : waited;
    if (oracle->in_op)
        *oracle->in_op = status == KZ_FAILED || status == KZ_DEVICE_LOST;
    kz_trace_pop();
    if (status != KZ_OK)
        release(oracle, kept);
    return status;
}

static kz_status download(kz_device *device, const void *from, int64_t bytes, const void **copy) {
    void *to;
    if (!from)
        return KZ_OK;
    KZ_TRY(kz_host_allocate(bytes, &to));
    *copy = to;
    return device->download
               ? device->download(device, to, from, bytes)
               : device->copy(device, kz_span(to, bytes), kz_span((void *)from, bytes));
}

static kz_status copy_from_device(kz_oracle *oracle, kz_precision precision, kz_expected *copy) {
    const kz_layout *layout = oracle->guarded->layout;
    kz_device *device = oracle->guarded->device;
    const kz_expected *kept;
    KZ_TRY(kz_expect_on_device(oracle, precision, &kept));
    *copy = (kz_expected){.want_type = kept->want_type,
                          .error_type = kept->error_type,
                          .interleaved = kept->interleaved};
    int64_t size = kept->interleaved ? (int64_t)sizeof(kz_bounded) : kz_type_size(kept->want_type);
    for (int v = 0; v < layout->view_count; v++) {
        const kz_view *view = &layout->views[v];
        if (!kz_is_compared(view))
            continue;
        bool is_exact = view->check == KZ_EXACT;
        KZ_TRY(download(device, kept->want[v], is_exact ? kz_view_bytes(view) : view->count * size,
                        &copy->want[v]));
        if (!is_exact && !kept->interleaved)
            KZ_TRY(download(device, kept->error[v], view->count * kz_type_size(kept->error_type),
                            &copy->error[v]));
    }
    return KZ_OK;
}

kz_status kz_expect_on_host(kz_oracle *oracle, kz_precision precision, int64_t first, int64_t count,
                            kz_expected *expected) {
    if (oracle->adapter.on_device)
        return copy_from_device(oracle, precision, expected);
    expected->first = first;
    expected->count = count;
    return ask(oracle, precision, expected);
}

void kz_release_expected(const kz_oracle *oracle, kz_expected *expected) {
    for (int v = 0; v < KZ_MAX_VIEWS && oracle->adapter.on_device; v++) {
        free((void *)expected->want[v]);
        free((void *)expected->error[v]);
    }
    release(oracle, expected);
}

kz_expected_array kz_expected_array_of(const kz_expected *expected, int v) {
    return (kz_expected_array){expected->want[v], expected->error[v], expected->want_type,
                               expected->error_type, expected->interleaved};
}

int64_t kz_expected_bytes(const kz_op *op, const kz_layout *layout) {
    int64_t bytes = kz_reference_bytes(op, layout);
    for (int v = 0; v < layout->view_count && kz_adapter_of(op).on_device; v++)
        if (kz_is_compared(&layout->views[v]))
            bytes += layout->views[v].count * 2 * (int64_t)sizeof(double);
    return bytes;
}
