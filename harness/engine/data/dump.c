#include "data/dump.h"

#include "data/array.h"
#include "support/files.h"

#include <string.h>
#include <unistd.h>

kz_dump_folder kz_dump_folder_of(const kz_dump_order *order, const kz_registry *registry,
                                 const kz_trial_list *trials, int trial) {
    const kz_planned_trial *own = &trials->items[trial];
    const kz_variant *variant = registry->variants[own->variant].variant;
    int settings = 0;
    for (int i = 0; i < trials->count; i++)
        settings += trials->items[i].variant == own->variant;
    char knobs[KZ_CASE_TEXT_SIZE] = "";
    if (settings > 1)
        kz_append_knobs(variant, own, "", knobs, sizeof knobs);
    for (char *space = knobs; (space = strchr(space, ' '));)
        *space = '.';
    kz_dump_folder folder = {""};
    kz_append(folder.path, sizeof folder.path, "%s/%s/%s%s", order->root, variant->op,
              variant->name, knobs);
    return folder;
}

static kz_status write_view(const char *folder, const char *suffix, const kz_view *view,
                            const void *data) {
    char path[sizeof(kz_dump_folder) + 128] = "";
    kz_append(path, sizeof path, "%s/%s%s.npy", folder, view->name, suffix);
    if (data)
        return kz_write_npy(path, view, data);
    unlink(path);
    return KZ_OK;
}

kz_status kz_dump(const char *folder, const kz_buffers *inputs, const kz_buffers *outputs) {
    KZ_TRY(kz_make_folders(folder));
    for (int v = 0; v < inputs->layout->view_count; v++) {
        const kz_view *view = &inputs->layout->views[v];
        if (view->access & KZ_IN)
            KZ_TRY(
                write_view(folder, view->access & KZ_OUT ? ".before" : "", view, inputs->data[v]));
        if (view->access & KZ_OUT)
            KZ_TRY(write_view(folder, "", view, outputs ? outputs->data[v] : NULL));
    }
    return KZ_OK;
}
