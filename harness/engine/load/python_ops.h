/* Ops written in Python. python/kzoo/ops/_bridge.py mirrors these structs.
 *
 * Planning asks an op for its buffers, so the parent of such an op is a Python process too, and not
 * only its worker. */
#ifndef KZOO_LOAD_PYTHON_OPS_H
#define KZOO_LOAD_PYTHON_OPS_H

#include "load/registry.h"

#include <kzoo/adapter.h>

/* What these point to lasts as long as the op is registered. */
typedef struct {
    const char *name, *family, *summary, *file;
    const kz_axis *axes;
    kz_suites suites;
    int probes;
    bool admits; /* it answers KZ_ASK_ADMIT */
} kz_python_op;

/* Beside KZ_IN_OUT: an input that a variant may leave in any state. */
enum { KZ_PYTHON_SCRATCH = 4 };

/* A case's buffers, all dense, and its cost. An integer output is judged by KZ_JUDGE alone. */
typedef struct {
    struct {
        const char *name, *dtype; /* the second as NumPy and PyTorch call it */
        int64_t access, rank, extent[KZ_MAX_RANK];
    } buffers[KZ_MAX_VIEWS];
    int64_t count, bytes, flops, device_bytes;
} kz_python_signature;

/* What Python is asked, and what `answer` then is. */
typedef enum {
    KZ_ASK_REPORT = -1, /* a result on the case, as JSON text, for the op to export */
    KZ_ASK_SIGNATURE,   /* a kz_python_signature to fill, for any values of the axes */
    KZ_ASK_GENERATE,    /* the kz_buffers of the binding, which are on the host, to fill */
    KZ_ASK_EXPECT,      /* a kz_expected, for the binding's inputs, which are on the device */
    KZ_ASK_RELEASE,     /* nothing: what it expected is no longer needed */
    KZ_ASK_JUDGE,       /* kz_findings, for the binding's outputs, which are on the host */
    KZ_ASK_INPUTS,      /* a kz_python_signature that may have no more than the inputs */
    KZ_ASK_ADMIT        /* nothing: whether kernels may see the binding's inputs, on the host */
} kz_python_question;

/* `binding` is JSON, as kz_describe_binding writes it. */
typedef kz_status (*kz_python_ask)(int op, kz_python_question question, const char *binding,
                                   kz_precision precision, void *answer);

typedef struct kz_hosted_op kz_hosted_op;

/* `hosted` starts as NULL, may be used again for the same ops, and is released with free. */
kz_status kz_register_python_ops(const kz_python_op *ops, int count, kz_python_ask ask,
                                 kz_hosted_op **hosted, kz_registrar *all);

bool kz_is_python_op(const kz_op *op);

/* Whether the case is of an op in Python that has marked this view KZ_PYTHON_SCRATCH. */
bool kz_is_python_scratch(const kz_case *c, int view);

/* Does nothing unless the case is of an op in Python. */
kz_status kz_report_to_python(const kz_case *c, const char *json);

/* ---- For Python ---- */

void kz_python_expect_types(kz_expected *expected, bool want_is_f64, bool error_is_f64);

/* Says in a failure's detail what kind of values the probe has. */
void kz_python_name_probe(kz_findings *findings, const char *kind);

#endif
