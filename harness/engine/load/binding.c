#include "load/binding.h"

#include "model/axes.h"
#include "support/json.h"

#include <inttypes.h>

static void print_view(FILE *out, const kz_view *view, const void *data) {
    const kz_type_info *type = kz_type_info_of(view->type);
    const char *const texts[][2] = {{"name", view->name}, {"dtype", type->dtype}};
    kz_print_json_texts(out, texts, KZ_COUNT(texts));
    fprintf(out, ",\"item_size\":%d", type->size);
    fprintf(out, ",\"address\":%" PRIuPTR ",\"row_stride\":%" PRId64 ",\"access\":%d,\"shape\":[",
            (uintptr_t)data, view->row_stride, (int)view->access);
    for (int d = 0; d < view->shape.rank; d++)
        fprintf(out, "%s%" PRId64, d ? "," : "", view->shape.extent[d]);
    fputs("]}", out);
}

kz_status kz_describe_binding(const kz_case *c, const kz_buffers *buffers, int device, void *stream,
                              char **json) {
    char axes[2 * KZ_CASE_TEXT_SIZE];
    size_t size;
    FILE *out = open_memstream(json, &size);
    if (!out)
        return kz_case_out_of_memory();
    kz_case_json(c, axes, sizeof axes);
    fprintf(out, "{\"axes\":%s,\"seed\":%" PRIu64 ",\"gpu\":%d,\"stream\":%" PRIuPTR ",\"views\":[",
            axes, c->seed, device, (uintptr_t)stream);
    for (int v = 0; buffers && v < buffers->layout->view_count; v++) {
        fputs(v ? "," : "", out);
        print_view(out, &buffers->layout->views[v], buffers->data[v]);
    }
    fprintf(out, "],\"probe\":%d}", c->probe);
    return fclose(out) == 0 ? KZ_OK : kz_case_out_of_memory();
}
