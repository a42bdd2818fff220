/* An op's adapter: the functions through which the harness makes its inputs and judges its outputs.
 *
 * An op with a `reference` needs none of this, since a built-in adapter serves it. Write one to
 * give `want` and `error` as arrays of your own, which may lie on the device. docs/ops.md has an
 * example. */
#ifndef KZOO_ADAPTER_H
#define KZOO_ADAPTER_H

#include <kzoo/op.h>

KZ_BEGIN_C

/* A question to `expect`, and its answer. The harness owns it, and adds fields only at the end. */
typedef struct {
    const kz_case *c;
    kz_precision precision;
    const kz_buffers *inputs; /* dense, on the host */
    /* For an elementwise op that is not `on_device`, the elements that the arrays stand for. Each
     * thread asks for range after range with one struct, which is released after the last. */
    int64_t first, count;
    /* Only if `on_device`: the same inputs there, which must not be changed, and the device. Work
     * may be left queued on any stream, since the harness waits for all of it. */
    const kz_buffers *device_inputs;
    const kz_context *context;

    /* For each exact or bounded output, by its position in the layout, dense arrays that last until
     * `release`. An exact output's `want` has the output's own type. A bounded one's elements mean
     * what those of kz_bounded do, and an `error` of NULL stands for zeros. */
    const void *want[KZ_MAX_VIEWS], *error[KZ_MAX_VIEWS];
    kz_type want_type, error_type; /* of the bounded ones: KZ_F64, as they start, or KZ_F32 */
    bool interleaved;              /* instead, a bounded `want` is an array of kz_bounded */
    void *closure;                 /* the adapter's own; starts as NULL */
    int device_index;              /* if `on_device`, CUDA's number of a GPU, or -1 */
} kz_expected;

/* Sets an output's arrays by its name, if this case has such an output. */
void kz_expect(kz_expected *expected, const char *name, const void *want, const void *error);

struct kz_op_adapter {
    size_t size; /* fields are only ever added at the end */

    /* Takes the place of `reference`. KZ_UNSUPPORTED skips the case. */
    kz_status (*expect)(kz_expected *expected);
    /* Optional. Follows `expect`, whatever that returned. */
    void (*release)(kz_expected *expected);
    /* The arrays lie on the device, where they are kept for as long as the inputs stay, and where
     * the outputs are judged. The CPU is a device too, whose memory is the host's. */
    bool on_device;
    /* Optional: the most device memory that `expect` takes. Host memory goes in the op's cost. */
    int64_t (*device_bytes)(const kz_case *c);

    /* As in kz_op, whose own function stands in for any that is left out here. */
    kz_status (*generate)(const kz_case *c, const kz_buffers *inputs);
    void (*reconcile)(const kz_case *c, const kz_buffers *inputs);
    kz_status (*admit)(const kz_case *c, const kz_buffers *inputs);
    void (*bind)(const kz_case *c, const kz_buffers *device, void *args);
    kz_status (*study)(const kz_case *c, const kz_buffers *inputs, void **facts);
    kz_status (*properties)(const kz_case *c, const kz_evidence *evidence, kz_findings *findings);

    /* Optional, for an op whose `layout` is slow: adds at least the inputs' views, even for axes
     * that the op refuses. It serves to fit axes to a user's shapes, and to draw small cases. */
    void (*input_layout)(const kz_case *c, kz_layout *layout);
};

/* Goes among a KZ_OP's fields, in place of `.reference`: KZ_ADAPTER(.expect = expect). */
#define KZ_ADAPTER(...)                                                                            \
    .adapted = true, .adapter = &(const kz_op_adapter) {                                           \
        .size = sizeof(kz_op_adapter), __VA_ARGS__                                                 \
    }

KZ_END_C
#endif
