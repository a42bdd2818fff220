/* Builds a layout view by view, with every size checked for overflow. */
#include "cases/case.h"

#include <inttypes.h>
#include <string.h>

/* With buffers up to this size, sums over a layout and an op's cost cannot overflow. */
static const int64_t largest_buffer = INT64_C(1) << 54;

int64_t kz_view_bytes(const kz_view *view) {
    return view->count * kz_type_size(view->type);
}

enum { DENSE_ALIGNMENT = 256 };

static int64_t dense_size(const kz_view *view, kz_access access) {
    return view->access & access
               ? kz_divide_up(kz_view_bytes(view), DENSE_ALIGNMENT) * DENSE_ALIGNMENT
               : 0;
}

int64_t kz_dense_bytes(const kz_layout *layout, kz_access access) {
    int64_t bytes = 0;
    for (int v = 0; v < layout->view_count; v++)
        bytes += dense_size(&layout->views[v], access);
    return bytes;
}

kz_buffers kz_dense_buffers(const kz_layout *layout, kz_access access, void *block) {
    kz_buffers buffers = {.layout = layout};
    char *next = block;
    for (int v = 0; v < layout->view_count; v++)
        if (layout->views[v].access & access) {
            buffers.data[v] = next;
            next += dense_size(&layout->views[v], access);
        }
    return buffers;
}

int kz_view_index(const kz_layout *layout, const char *name) {
    for (int i = 0; i < layout->view_count; i++)
        if (strcmp(layout->views[i].name, name) == 0)
            return i;
    return -1;
}

void *kz_data(const kz_buffers *buffers, const char *name) {
    int index = kz_view_index(buffers->layout, name);
    return index < 0 ? NULL : buffers->data[index];
}

const kz_view *kz_view_of(const kz_buffers *buffers, const char *name) {
    int index = kz_view_index(buffers->layout, name);
    return index < 0 ? NULL : &buffers->layout->views[index];
}

bool kz_is_supplied(const kz_buffers *inputs, const char *name) {
    int index = kz_view_index(inputs->layout, name);
    return index >= 0 && inputs->supplied >> index & 1;
}

kz_word kz_element_name(const kz_view *view, int64_t element) {
    int64_t index[KZ_MAX_RANK] = {0};
    for (int d = view->shape.rank - 1; d >= 0; d--) {
        index[d] = element % view->shape.extent[d];
        element /= view->shape.extent[d];
    }
    kz_word word = kz_format("%s[", view->name);
    for (int d = 0; d < view->shape.rank; d++)
        kz_append(word.text, sizeof word.text, "%s%" PRId64, d ? ", " : "", index[d]);
    kz_append(word.text, sizeof word.text, "]");
    return word;
}

static bool multiply(int64_t a, int64_t b, int64_t *product) {
    return a >= 0 && b >= 0 && !__builtin_mul_overflow(a, b, product) && *product <= largest_buffer;
}

/* Fills in the view's sizes, and gives the bytes that its allocation needs. */
static kz_status measure(kz_view *view, int64_t *bytes) {
    if (view->shape.rank < 1 || view->shape.rank > KZ_MAX_RANK)
        return kz_fail(KZ_BAD_INPUT, "`%s` must have 1 to %d dimensions", view->name, KZ_MAX_RANK);
    view->columns = view->shape.extent[view->shape.rank - 1];
    if (view->row_stride == 0)
        view->row_stride = view->columns;
    if (view->row_stride < view->columns || view->start < 0)
        return kz_fail(KZ_BAD_INPUT, "`%s` has rows that overlap, or a negative start", view->name);
    bool fits = true;
    int64_t span = 0;
    view->rows = 1;
    for (int d = 0; d < view->shape.rank - 1; d++)
        fits = fits && multiply(view->rows, view->shape.extent[d], &view->rows);
    fits = fits && multiply(view->rows, view->columns, &view->count) &&
           multiply(view->rows, view->row_stride, &span) && view->start <= largest_buffer;
    if (fits && view->count > 0)
        span = kz_max(span, view->start + span - view->row_stride + view->columns);
    if (!fits || !multiply(span, kz_type_size(view->type), bytes))
        return kz_fail(KZ_BAD_INPUT, "the size of `%s` overflows: a buffer holds up to 2^54 bytes",
                       view->name);
    return KZ_OK;
}

/* An output that lies exactly over an input starts as that input. */
static kz_status find_initial(kz_layout *layout, kz_view *view) {
    view->initial = view->access == KZ_IN_OUT ? layout->view_count : -1;
    view->overwritten = view->access == KZ_IN_OUT;
    for (int i = 0; i < layout->view_count && view->count > 0; i++) {
        kz_view *other = &layout->views[i];
        if (other->allocation != view->allocation || other->start != view->start || !other->count)
            continue;
        if (view->access != KZ_OUT || other->access != KZ_IN || other->rows != view->rows ||
            other->columns != view->columns || other->row_stride != view->row_stride)
            return kz_fail(KZ_BAD_INPUT, "`%s` overlaps `%s`, and is not an output of its shape",
                           view->name, other->name);
        other->overwritten = true;
        view->initial = i;
    }
    return KZ_OK;
}

static kz_status add_view(kz_layout *layout, kz_view *view) {
    if (layout->view_count == KZ_MAX_VIEWS || kz_view_index(layout, view->name) >= 0)
        return kz_fail(KZ_BAD_INPUT, "`%s` is repeated, or one view too many", view->name);
    if (!(view->access & KZ_IN_OUT))
        return kz_fail(KZ_BAD_INPUT, "`%s` is neither an input nor an output", view->name);
    if ((unsigned)view->type >= KZ_TYPES)
        return kz_fail(KZ_BAD_INPUT, "the type of `%s` is not one of kzoo's", view->name);
    int64_t bytes;
    KZ_TRY(measure(view, &bytes));
    if (view->shares) {
        int owner = kz_view_index(layout, view->shares);
        if (owner < 0 || layout->views[owner].type != view->type)
            return kz_fail(KZ_BAD_INPUT, "`%s` shares `%s`, which is no earlier view of its type",
                           view->name, view->shares);
        view->allocation = layout->views[owner].allocation;
    } else {
        view->allocation = layout->allocation_count++;
    }
    KZ_TRY(find_initial(layout, view));
    kz_allocation *allocation = &layout->allocations[view->allocation];
    allocation->type = view->type;
    allocation->bytes = kz_max(allocation->bytes, bytes);
    if (view->access != KZ_OUT || view->initial < 0)
        allocation->covered += kz_view_bytes(view);
    layout->views[layout->view_count++] = *view;
    return KZ_OK;
}

void kz_add_view(kz_layout *layout, kz_view view) {
    if (layout->status == KZ_OK)
        layout->status = add_view(layout, &view);
}
