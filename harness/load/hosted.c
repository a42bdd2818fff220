#include "load/hosted.h"

#include "support/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Python makes its views anew only when one of these changes, which keeps a launch short. */
static struct {
    kz_device *device;
    kz_case c;
    void *data[KZ_MAX_VIEWS];
} bound;

static bool is_bound(const kz_rig *rig) {
    const kz_case *c = &rig->bound_case;
    bool same = bound.device == rig->device && bound.c.op == c->op && bound.c.seed == c->seed &&
                memcmp(bound.data, rig->bound_buffers.data, sizeof bound.data) == 0;
    for (int a = 0; same && a < kz_axis_count(c->op); a++)
        same = bound.c.values[a] == c->values[a];
    return same;
}

static void print_view(FILE *out, const kz_view *view, const void *data) {
    const char *const texts[][2] = {{"name", view->name}, {"type", kz_type_name(view->type)}};
    kz_print_json_texts(out, texts, KZ_COUNT(texts));
    fprintf(out, ",\"address\":%" PRIuPTR ",\"row_stride\":%" PRId64 ",\"access\":%d,\"shape\":[",
            (uintptr_t)data, view->row_stride, (int)view->access);
    for (int d = 0; d < view->shape.rank; d++)
        fprintf(out, "%s%" PRId64, d ? "," : "", view->shape.extent[d]);
    fputs("]}", out);
}

static kz_status describe_binding(const kz_rig *rig, char **json) {
    char axes[2 * KZ_CASE_TEXT_SIZE];
    size_t size;
    FILE *out = open_memstream(json, &size);
    if (!out)
        return kz_case_out_of_memory();
    kz_case_json(&rig->bound_case, axes, sizeof axes);
    fprintf(out, "{\"axes\":%s,\"seed\":%" PRIu64 ",\"gpu\":%d,\"stream\":%" PRIuPTR ",\"views\":[",
            axes, rig->bound_case.seed, rig->device->info.index,
            (uintptr_t)rig->device->context.stream);
    for (int v = 0; v < rig->layout.view_count; v++) {
        fputs(v ? "," : "", out);
        print_view(out, &rig->layout.views[v], rig->bound_buffers.data[v]);
    }
    fputs("]}", out);
    return fclose(out) == 0 ? KZ_OK : kz_case_out_of_memory();
}

static kz_status call(const kz_trial *trial, bool launch) {
    const kz_hosted *hosted = (const kz_hosted *)trial->variant;
    const kz_rig *rig = trial->rig;
    if (!hosted->call)
        return kz_fail(KZ_UNSUPPORTED, "is written in Python, which this process is not");
    char *binding = NULL;
    kz_status status = is_bound(rig) ? KZ_OK : describe_binding(rig, &binding);
    if (status == KZ_OK) {
        bound.device = rig->device;
        bound.c = rig->bound_case;
        memcpy(bound.data, rig->bound_buffers.data, sizeof bound.data);
        status = hosted->call(hosted->index, launch, binding, trial->knobs);
    }
    free(binding);
    return status;
}

static kz_status applies(const kz_trial *trial, const kz_context *context) {
    kz_hosted here = *(const kz_hosted *)trial->variant;
    if (here.on_any_device)
        here.variant.device = context->device;
    if (here.variant.device == KZ_DEVICE_CPU)
        here.variant.min_capability = 0;
    KZ_TRY(kz_variant_applies(&here.variant, trial->rig->args, context));
    return call(trial, false);
}

static kz_status launch(const kz_trial *trial, const kz_context *context) {
    return call(trial, true);
}

/* A capture that PyTorch does not know of would leave its allocator, its generators and any cache
 * of the variant's believing in work that never ran. */
const kz_adapter kz_hosted_adapter = {launch, applies, .uncapturable = true};

void kz_python_took(int64_t nanoseconds) {
    kz_set_cpu_interval((double)nanoseconds * 1e-9);
}

kz_status kz_python_stamp(int which) {
    return bound.device->stamp(bound.device, which);
}
