/* Axes from shapes. No op says how its axes make its shapes, so this asks its layout what a value
 * would give. It assumes only that a dimension never shrinks as an axis grows. */
#include "cases/adapter.h"
#include "data/supplied.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    kz_files *files;
    kz_case *c;
    uint32_t *stated;
    const kz_file *source[KZ_MAX_AXES]; /* of each axis that a file has set */
    /* The files that the case has buffers for, in the layout's order. */
    const kz_file *used[KZ_MAX_VIEWS];
    int used_count;
    kz_layout layout; /* the last one that was tried */
} solver;

/* Lays the case out with one axis changed; `axis` may be -1. False if a size overflows. */
static bool try_value(solver *s, int axis, double value) {
    kz_case c = *s->c;
    if (axis >= 0)
        c.values[axis] = value;
    memset(&s->layout, 0, sizeof s->layout);
    kz_adapter_of(c.op).input_layout(&c, &s->layout);
    return s->layout.status == KZ_OK;
}

static const kz_view *view_for(const solver *s, const kz_file *file) {
    return kz_supplied_view(&s->layout, file->word);
}

static bool is_free(const solver *s, int axis) {
    return !(*s->stated >> axis & 1);
}

static void settle(solver *s, int axis, double value, const kz_file *source) {
    s->c->values[axis] = value;
    *s->stated |= 1U << axis;
    s->source[axis] = source;
}

/* The values of a choice, or of a switch; 0 for any other axis. */
static int choice_count(const kz_axis *axis) {
    int count = 0;
    while (axis->kind == KZ_CHOICE && axis->choices[count])
        count++;
    return axis->kind == KZ_INTEGER && axis->min == 0 && axis->max == 1 ? 2 : count;
}

/* ---- Buffers that only some cases have ---- */

static kz_status find_buffer(solver *s, const kz_file *file) {
    if (!try_value(s, -1, 0) || view_for(s, file))
        return KZ_OK;
    for (int a = 0; a < kz_axis_count(s->c->op); a++) {
        const kz_axis *axis = kz_axis_at(s->c->op, a);
        for (int value = 0; value < choice_count(axis) && is_free(s, a); value++)
            if (try_value(s, a, value) && view_for(s, file)) {
                settle(s, a, value, file);
                return KZ_OK;
            }
        if (axis->kind == KZ_REAL && is_free(s, a) && try_value(s, a, axis->max) &&
            view_for(s, file))
            return kz_fail(KZ_BAD_INPUT, "%s: %s has `%s` only if you set %s", file->array.name,
                           s->c->op->name, file->buffer.text, axis->name);
    }
    return KZ_OK;
}

static kz_status find_buffers(solver *s) {
    const kz_file *first = s->files->at, *end = first + s->files->count;
    for (const kz_file *file = first; file < end; file++)
        KZ_TRY(find_buffer(s, file));
    if (!try_value(s, -1, 0))
        return kz_case_layout(s->c, &s->layout);
    for (int v = 0; v < s->layout.view_count; v++)
        for (const kz_file *file = first; file < end; file++)
            if (view_for(s, file) == &s->layout.views[v])
                s->used[s->used_count++] = file;
    return s->used_count ? KZ_OK : KZ_UNSUPPORTED;
}

/* ---- Types ---- */

/* Best is the same type, then a wider one, then the widest other, and last another kind. */
static int mismatch(const kz_type_info *from, const kz_type_info *to) {
    if (from == to)
        return 0;
    int loss = to->size > from->size ? 1 : 200 - 10 * to->size;
    return (from->kind == KZ_FLOATING) == (to->kind == KZ_FLOATING) ? loss : 1000 + loss;
}

static int64_t mismatch_at(solver *s, int axis, double value) {
    int64_t total = 0;
    bool fits = try_value(s, axis, value);
    for (int i = 0; i < s->used_count; i++) {
        const kz_view *view = view_for(s, s->used[i]);
        if (!fits || !view)
            return INT64_MAX;
        total += mismatch(s->used[i]->array.meant, kz_type_info_of(view->type));
    }
    return total;
}

static void choose_types(solver *s) {
    for (int a = 0; a < kz_axis_count(s->c->op); a++) {
        double best = s->c->values[a];
        int64_t least = mismatch_at(s, a, best);
        bool matters = false;
        for (int value = 0; value < choice_count(kz_axis_at(s->c->op, a)) && is_free(s, a);
             value++) {
            int64_t total = mismatch_at(s, a, value);
            matters |= total != least && total != INT64_MAX;
            best = total < least ? value : best;
            least = kz_min(least, total);
        }
        if (matters)
            settle(s, a, best, NULL);
    }
}

/* ---- Ranks ---- */

static bool has_rank_at(solver *s, const kz_file *file, int axis, double value) {
    const kz_view *view = try_value(s, axis, value) ? view_for(s, file) : NULL;
    return view && view->shape.rank == file->array.rank;
}

/* A buffer may gain a dimension with a choice, or once a size passes its least, as with a batch.
 * Such a size is then still to be solved for. */
static void choose_rank(solver *s, const kz_file *file) {
    for (int a = 0; a < kz_axis_count(s->c->op) && !has_rank_at(s, file, -1, 0); a++) {
        const kz_axis *axis = kz_axis_at(s->c->op, a);
        for (int value = 0; value < choice_count(axis) && is_free(s, a); value++)
            if (has_rank_at(s, file, a, value))
                settle(s, a, value, file);
        if (axis->kind == KZ_INTEGER && axis->min < axis->max && is_free(s, a) &&
            has_rank_at(s, file, a, axis->min + 1))
            s->c->values[a] = axis->min + 1;
    }
}

/* ---- Extents ---- */

typedef struct {
    const kz_file *file;
    int d;
} dimension;

static int64_t extent_at(solver *s, dimension x, int axis, int64_t value) {
    const kz_view *view = try_value(s, axis, (double)value) ? view_for(s, x.file) : NULL;
    if (!view || view->shape.rank > x.file->array.rank)
        return INT64_MAX;
    return view->shape.rank < x.file->array.rank ? 0 : view->shape.extent[x.d];
}

/* The largest value of the axis at which the extent is at most `limit`, or else its least. */
static int64_t largest_within(solver *s, dimension x, int a, int64_t limit) {
    const kz_axis *axis = kz_axis_at(s->c->op, a);
    int64_t low = (int64_t)axis->min, high = (int64_t)axis->max;
    while (low < high) {
        int64_t middle = low + (high - low + 1) / 2;
        if (extent_at(s, x, a, middle) <= limit)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

/* Far enough up to pass any padding, and near enough that nothing overflows. */
static bool moves(solver *s, dimension x, int a) {
    const kz_axis *axis = kz_axis_at(s->c->op, a);
    if (axis->kind != KZ_INTEGER)
        return false;
    int64_t least = (int64_t)axis->min, extent = extent_at(s, x, a, least);
    int64_t further = extent_at(s, x, a, kz_min(least + 4096, (int64_t)axis->max));
    return further != extent && further != INT64_MAX;
}

/* Where several values give the extent, the largest takes none of the user's data for padding. */
static bool solve_by(solver *s, dimension x, int a, bool must_equal) {
    const kz_axis *axis = kz_axis_at(s->c->op, a);
    int64_t want = x.file->array.extent[x.d], value = largest_within(s, x, a, want);
    if (extent_at(s, x, a, value) != want || (must_equal && value != want))
        return false;
    int64_t least = (int64_t)axis->min;
    if (extent_at(s, x, a, least) < want)
        least = largest_within(s, x, a, want - 1) + 1;
    if (least < value)
        kz_note(s->files,
                "%s: any %s from %" PRId64 " to %" PRId64 " fits this shape; taking %" PRId64,
                x.file->array.name, axis->name, least, value, value);
    settle(s, a, (double)value, x.file);
    return true;
}

static void solve_all(solver *s, bool must_equal) {
    for (int i = 0; i < s->used_count; i++)
        for (dimension x = {s->used[i]}; x.d < x.file->array.rank; x.d++)
            for (int a = 0; a < kz_axis_count(s->c->op); a++)
                if (is_free(s, a) && moves(s, x, a) && solve_by(s, x, a, must_equal))
                    break;
}

/* ---- Refusals ---- */

static kz_status refuse_shape(solver *s, const kz_file *file, const char *why) {
    const kz_array *array = &file->array;
    return kz_fail(KZ_BAD_INPUT, "%s: its shape is %s, but `%s` of %s %s", array->name,
                   kz_shape_text(array->rank, array->extent).text, file->buffer.text,
                   s->c->op->name, why);
}

static kz_status check_rank(solver *s, const kz_file *file) {
    try_value(s, -1, 0);
    int rank = view_for(s, file)->shape.rank;
    return rank == file->array.rank
               ? KZ_OK
               : refuse_shape(s, file,
                              kz_format("has rank %d, not %d", rank, file->array.rank).text);
}

/* Says what holds the dimension at another extent: each axis behind it, and where that is from. */
static kz_status refuse_extent(solver *s, dimension x, int64_t extent) {
    int64_t want = x.file->array.extent[x.d];
    char why[KZ_MESSAGE_SIZE] = "";
    for (int a = 0; a < kz_axis_count(s->c->op); a++) {
        const kz_axis *axis = kz_axis_at(s->c->op, a);
        if (!moves(s, x, a))
            continue;
        if (!is_free(s, a)) {
            kz_append(why, sizeof why, "; %s=%s %s %s", axis->name,
                      kz_value_text(axis, s->c->values[a]).text,
                      s->source[a] ? "follows from" : "was",
                      s->source[a] ? s->source[a]->array.name : "given");
        } else if (!why[0]) {
            int64_t near = largest_within(s, x, a, want);
            near += near < (int64_t)axis->max && extent_at(s, x, a, near) < want;
            int64_t nearest = extent_at(s, x, a, near);
            return refuse_shape(s, x.file,
                                kz_format("can have %" PRId64 " there, not %" PRId64
                                          ", by its axis %s",
                                          nearest, want, axis->name)
                                    .text);
        }
    }
    kz_set_message("must have %" PRId64 " in dimension %d%s", extent, x.d, why);
    return refuse_shape(s, x.file, kz_message());
}

static kz_status check_extents(solver *s, const kz_file *file) {
    for (dimension x = {file}; x.d < file->array.rank; x.d++) {
        int64_t extent = extent_at(s, x, -1, 0);
        if (extent != file->array.extent[x.d])
            return refuse_extent(s, x, extent);
    }
    return KZ_OK;
}

kz_status kz_infer_axes(kz_files *files, kz_planned_case *planned) {
    solver s = {files, &planned->c, &planned->stated};
    KZ_TRY(find_buffers(&s));
    choose_types(&s);
    for (int i = 0; i < s.used_count; i++)
        choose_rank(&s, s.used[i]);
    for (int i = 0; i < s.used_count; i++)
        KZ_TRY(check_rank(&s, s.used[i]));
    /* An axis that is an extent is surer than one that is worked back from a padded size. */
    solve_all(&s, true);
    solve_all(&s, false);
    for (int i = 0; i < s.used_count; i++)
        KZ_TRY(check_extents(&s, s.used[i]));
    return KZ_OK;
}
