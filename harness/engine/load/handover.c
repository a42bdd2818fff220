#include "load/handover.h"

#include "load/python_ops.h"
#include "support/host.h"

#include <dlfcn.h>

static uintptr_t end_of(kz_region region) {
    return (uintptr_t)region.start + (uintptr_t)((region.height - 1) * region.pitch + region.width);
}

static bool overlap(kz_region a, kz_region b) {
    return (uintptr_t)a.start < end_of(b) && (uintptr_t)b.start < end_of(a);
}

static kz_status copy_output(const kz_case *c, const kz_guarded *guarded, int output,
                             kz_python_array array) {
    const kz_view *views = guarded->layout->views;
    kz_region to = kz_live_region(guarded, output);
    kz_region from = {array.start, to.width, to.height, array.pitch};
    if (from.start == to.start && (from.pitch == to.pitch || to.height == 1))
        return KZ_OK;
    if (from.pitch < from.width)
        return kz_fail(KZ_FAILED, "the rows of `%s` overlap", views[output].name);
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (views[v].count > 0 && overlap(from, kz_live_region(guarded, v)) &&
            !kz_is_python_scratch(c, v))
            return kz_fail(KZ_FAILED, "`%s` is a view of `%s`, so no work was timed",
                           views[output].name, views[v].name);
    return guarded->device->copy(guarded->device, to, from);
}

kz_status kz_copy_returned(const kz_case *c, const kz_guarded *guarded,
                           const kz_python_outcome *outcome) {
    for (int v = 0; v < guarded->layout->view_count; v++) {
        const kz_view *view = &guarded->layout->views[v];
        if (view->access & KZ_OUT && view->count > 0 && outcome->returned[v].start)
            KZ_TRY(copy_output(c, guarded, v, outcome->returned[v]));
    }
    return KZ_OK;
}

static kz_status digest_outputs(const kz_guarded *guarded, uint64_t *digest) {
    kz_region regions[KZ_MAX_VIEWS];
    int count = 0;
    for (int v = 0; v < guarded->layout->view_count; v++)
        if (guarded->layout->views[v].access & KZ_OUT)
            regions[count++] = kz_live_region(guarded, v);
    return guarded->device->digest(guarded->device, regions, count, digest);
}

kz_status kz_let_go(const kz_guarded *guarded, kz_object **returned, bool run_threads) {
    uint64_t before, after;
    KZ_TRY(digest_outputs(guarded, &before));
    kz_drop_object(returned);
    if (run_threads)
        kz_run_threads();
    KZ_TRY(digest_outputs(guarded, &after));
    if (after != before)
        return kz_fail(KZ_FAILED, "it left its work to a finaliser or a thread, which wrote to its "
                                  "outputs after it returned");
    return KZ_OK;
}

/* Through the driver, because the device's own wait also undoes a variant's settings, which takes
 * time. That wait follows, and reports any error. */
static double time_gpu_wait(void) {
    static int (*synchronize)(void);
    void *driver = synchronize ? NULL : dlopen("libcuda.so.1", RTLD_LAZY);
    if (driver)
        *(void **)&synchronize = dlsym(driver, "cuCtxSynchronize");
    double start = kz_seconds();
    if (synchronize)
        synchronize();
    return (kz_seconds() - start) * 1e6;
}

/* The wait for the stream is a download, since a kernel would queue for the multiprocessors behind
 * the very work that is sought. The second wait for the GPU shows what one costs when it is idle.
 */
kz_status kz_outlasts_stream(const kz_guarded *guarded, bool *outlasts) {
    const double margin_us = 30; /* several round trips to the GPU */
    kz_device *device = guarded->device;
    const kz_layout *layout = guarded->layout;
    int v = 0;
    while (v < layout->view_count && layout->views[v].count == 0)
        v++;
    *outlasts = false;
    if (v == layout->view_count)
        return KZ_OK;
    char byte;
    device->open_gate(device);
    KZ_TRY(device->download(device, &byte, guarded->live.data[v], 1));
    double first_us = time_gpu_wait();
    double idle_us = time_gpu_wait();
    *outlasts = first_us > 2 * idle_us + margin_us;
    return KZ_OK;
}
