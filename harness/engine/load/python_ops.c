#include "load/python_ops.h"

#include "cases/elements.h"
#include "cases/stock.h"
#include "load/arguments.h"
#include "load/binding.h"
#include "model/axes.h"

#include <stdlib.h>

struct kz_hosted_op {
    kz_op op; /* first, so that a case's op is a kz_hosted_op */
    kz_python_ask ask;
    int index;
    uint64_t stamp;
};

/* The buffers may be NULL. They are on the host, unless they are those of a kz_expected. */
static kz_status ask(const kz_case *c, kz_python_question question, const kz_buffers *buffers,
                     kz_precision precision, void *answer) {
    const kz_hosted_op *hosted = (const kz_hosted_op *)c->op;
    char *binding = NULL;
    const kz_expected *on = question == KZ_ASK_EXPECT ? answer : NULL;
    kz_status status = kz_describe_binding(c, buffers, on ? on->device_index : KZ_CPU_INDEX,
                                           on ? on->context->stream : NULL, &binding);
    if (status == KZ_OK)
        status = hosted->ask(hosted->index, question, binding, precision, answer);
    free(binding);
    return status;
}

/* ---- The signature ---- */

static kz_status signature_of(const kz_case *c, kz_python_signature *signature) {
    *signature = (kz_python_signature){0};
    return ask(c, KZ_ASK_SIGNATURE, NULL, KZ_PRECISION_F32, signature);
}

static kz_status add_views(const kz_case *c, kz_python_question question, kz_layout *layout) {
    kz_python_signature s = {0};
    KZ_TRY(ask(c, question, NULL, KZ_PRECISION_F32, &s));
    for (int i = 0; i < s.count; i++) {
        kz_view view = {s.buffers[i].name, .shape.rank = (int)s.buffers[i].rank,
                        .access = (kz_access)(s.buffers[i].access & KZ_IN_OUT)};
        KZ_TRY(kz_find_dtype(s.buffers[i].dtype, view.name, &view.type));
        memcpy(view.shape.extent, s.buffers[i].extent, sizeof view.shape.extent);
        bool is_bounded = kz_is_float(view.type) && !(s.buffers[i].access & KZ_PYTHON_SCRATCH);
        if (view.access & KZ_OUT)
            view.check = is_bounded ? KZ_BOUNDED : KZ_PROPERTY;
        kz_add_view(layout, view);
    }
    return layout->status;
}

static void layout(const kz_case *c, kz_layout *l) {
    l->status = add_views(c, KZ_ASK_SIGNATURE, l);
}

static void input_layout(const kz_case *c, kz_layout *l) {
    l->status = add_views(c, KZ_ASK_INPUTS, l);
}

bool kz_is_python_op(const kz_op *op) {
    return op->layout == layout;
}

bool kz_is_python_scratch(const kz_case *c, int view) {
    kz_python_signature s;
    return kz_is_python_op(c->op) && signature_of(c, &s) == KZ_OK &&
           s.buffers[view].access & KZ_PYTHON_SCRATCH;
}

/* These two are asked only about a case that has a layout. */
static kz_cost cost(const kz_case *c) {
    kz_python_signature s;
    signature_of(c, &s);
    return (kz_cost){s.bytes, s.flops};
}

static int64_t device_bytes(const kz_case *c) {
    kz_python_signature s;
    signature_of(c, &s);
    return s.device_bytes;
}

/* The stamp is the same for all of an op's cases, and slow to work out. */
static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_hosted_op *hosted = (kz_hosted_op *)c->op;
    if (!hosted->stamp)
        hosted->stamp = kz_arguments_stamp(c->op);
    kz_bind_arguments(c, device, hosted->stamp, args);
}

/* ---- Inputs and outputs ---- */

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    return ask(c, KZ_ASK_GENERATE, inputs, KZ_PRECISION_F32, (void *)inputs);
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    return ask(c, KZ_ASK_ADMIT, inputs, KZ_PRECISION_F32, NULL);
}

static kz_status expect(kz_expected *expected) {
    return ask(expected->c, KZ_ASK_EXPECT, expected->device_inputs, expected->precision, expected);
}

static void release(kz_expected *expected) {
    char kept[KZ_MESSAGE_SIZE] = ""; /* it may follow a failure */
    kz_append(kept, sizeof kept, "%s", kz_message());
    ask(expected->c, KZ_ASK_RELEASE, NULL, expected->precision, NULL);
    kz_set_message("%s", kept);
}

static kz_status judge(const kz_case *c, const kz_evidence *evidence, kz_findings *findings) {
    return ask(c, KZ_ASK_JUDGE, evidence->outputs, evidence->precision, findings);
}

kz_status kz_report_to_python(const kz_case *c, const char *json) {
    return kz_is_python_op(c->op) ? ask(c, KZ_ASK_REPORT, NULL, KZ_PRECISION_F32, (void *)json)
                                  : KZ_OK;
}

void kz_python_expect_types(kz_expected *expected, bool want_is_f64, bool error_is_f64) {
    expected->want_type = want_is_f64 ? KZ_F64 : KZ_F32;
    expected->error_type = error_is_f64 ? KZ_F64 : KZ_F32;
}

void kz_python_name_probe(kz_findings *findings, const char *kind) {
    char detail[sizeof findings->detail] = "";
    kz_append(detail, sizeof detail, "of the kind `%s`, %s", kind, findings->detail);
    memcpy(findings->detail, detail, sizeof detail);
}

kz_status kz_register_python_ops(const kz_python_op *ops, int count, kz_python_ask asked,
                                 kz_hosted_op **hosted, kz_registrar *all) {
    static const kz_op_adapter adapter = {
        sizeof adapter, expect, release, true, device_bytes, .input_layout = input_layout};
    if (count > 0 && !*hosted)
        *hosted = calloc((size_t)count, sizeof **hosted);
    if (count > 0 && !*hosted)
        return kz_out_of_memory();
    for (int i = 0; i < count; i++) {
        (*hosted)[i] = (kz_hosted_op){{.name = ops[i].name,
                                       .args_size = KZ_MAX_ARGS_SIZE,
                                       .family = ops[i].family,
                                       .summary = ops[i].summary,
                                       .axes = ops[i].axes,
                                       .suites = ops[i].suites,
                                       .probes = (uint8_t)ops[i].probes,
                                       .roundoffs = KZ_PRODUCTS | KZ_SUMS | KZ_INTERMEDIATES,
                                       .layout = layout,
                                       .cost = cost,
                                       .generate = generate,
                                       .admit = ops[i].admits ? admit : NULL,
                                       .bind = bind,
                                       .adapter = &adapter,
                                       .adapted = true,
                                       .properties = judge},
                                      asked,
                                      i};
        KZ_TRY(kz_register_op(all, ops[i].file, &(*hosted)[i].op));
    }
    return KZ_OK;
}
