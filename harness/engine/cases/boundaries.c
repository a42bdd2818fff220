#include "cases/boundaries.h"

#include "cases/case.h"

/* Each list goes on to the multiples that an op may insist on. Three past a boundary is odd, and
 * leaves more than one element beyond it. */
static const double small_sizes[] = {3, 4, 8, 16, 32, 64, 128};
static const double margins[] = {3, 4, 8, 16, 32, 64, 128, 256};
static const double boundaries[] = {0x1p8, 0x1p16};

/* As kz_case_weight counts: a tenth of a second or so on a CPU. */
static const double heaviest = 0x1p26;

static bool is_free_integer(const kz_planned_case *from, int a) {
    return !(from->stated >> a & 1) && kz_axis_at(from->c.op, a)->kind == KZ_INTEGER;
}

static bool set(kz_case *c, int a, double value) {
    const kz_axis *axis = kz_axis_at(c->op, a);
    if (value < axis->min || value > axis->max)
        return false;
    c->values[a] = value;
    return true;
}

static bool is_same_view(const kz_view *a, const kz_view *b) {
    return a->type == b->type && a->rows == b->rows && a->columns == b->columns &&
           a->row_stride == b->row_stride && a->start == b->start && !a->shares == !b->shares;
}

/* In the buffers that both have. A case that the op refuses is like no other. */
static bool is_laid_out_alike(const kz_case *a, const kz_case *b) {
    kz_layout left, right;
    bool alike = kz_case_layout(a, &left) == KZ_OK && kz_case_layout(b, &right) == KZ_OK;
    for (int v = 0; alike && v < left.view_count; v++) {
        int twin = kz_view_index(&right, left.views[v].name);
        alike = twin < 0 || is_same_view(&left.views[v], &right.views[twin]);
    }
    return alike;
}

static bool shrink(kz_case *c, int a) {
    for (int i = 0; i < KZ_COUNT(small_sizes) && small_sizes[i] < c->values[a]; i++) {
        kz_case smaller = *c;
        if (set(&smaller, a, small_sizes[i]) && kz_case_weight(&smaller) < kz_case_weight(c)) {
            *c = smaller;
            return true;
        }
    }
    return false;
}

/* One size may hold another up, as k does m, so this goes round until none moves. */
static kz_planned_case make_small(const kz_planned_case *from) {
    kz_planned_case small = *from;
    for (bool moved = true; moved;) {
        moved = false;
        for (int a = 0; a < kz_axis_count(from->c.op); a++)
            if (is_free_integer(from, a) && shrink(&small.c, a)) {
                small.stated |= 1U << a;
                moved = true;
            }
    }
    return small;
}

static bool is_valid(const kz_case *c) {
    kz_layout layout;
    return kz_case_layout(c, &layout) == KZ_OK;
}

/* Where the op refuses the value alone, the shrunken sizes that it needs rise with it. */
static bool stretch(kz_planned_case *planned, int a, double value, uint32_t shrunken) {
    const kz_case small = planned->c;
    kz_case *c = &planned->c;
    if (!set(c, a, value))
        return false;
    planned->stated |= 1U << a;
    if (is_valid(c))
        return true;
    shrunken &= ~(1U << a);
    for (int other = 0; other < KZ_MAX_AXES; other++)
        if (shrunken >> other & 1)
            set(c, other, value);
    if (!is_valid(c))
        return false;
    for (int other = 0; other < KZ_MAX_AXES; other++) {
        kz_case lower = *c;
        lower.values[other] = small.values[other];
        if (shrunken >> other & 1 && is_valid(&lower))
            *c = lower;
    }
    return true;
}

/* An axis is a size if the buffers follow it. */
static kz_status stretch_each(const kz_planned_case *from, double boundary, kz_case_taker take,
                              void *closure) {
    const kz_planned_case small = make_small(from);
    for (int a = 0; a < kz_axis_count(from->c.op); a++)
        for (int m = 0; m < KZ_COUNT(margins) && is_free_integer(from, a); m++) {
            kz_planned_case next = small;
            if (!stretch(&next, a, boundary + margins[m], small.stated & ~from->stated))
                continue;
            kz_case without = next.c;
            without.values[a] = small.c.values[a];
            if (!is_laid_out_alike(&next.c, &without) && kz_case_weight(&next.c) <= heaviest)
                KZ_TRY(take(closure, next));
            break;
        }
    return KZ_OK;
}

/* The values of a choice or a switch, which may each have a code path of their own. Of the axes
 * that steer inputs, the op lists its own hard cases, unless they are the stock ones. */
static int mode_count(const kz_axis *axis) {
    int count = 0;
    while (axis->kind == KZ_CHOICE && axis->choices[count])
        count++;
    if (axis->kind == KZ_INTEGER && axis->min == 0 && axis->max == 1)
        count = 2;
    return axis->steers && axis->choices != kz_stock_names ? 0 : count;
}

/* Modes are tried one at a time. Past the last boundary cases cost more, and so only the modes that
 * change a buffer's type or shape go there. */
kz_status kz_derive_boundaries(const kz_planned_case *from, kz_case_taker take, void *closure) {
    for (int b = 0; b < KZ_COUNT(boundaries); b++) {
        KZ_TRY(stretch_each(from, boundaries[b], take, closure));
        for (int a = 0; a < kz_axis_count(from->c.op); a++) {
            int modes = from->stated >> a & 1 ? 0 : mode_count(kz_axis_at(from->c.op, a));
            for (int mode = 0; mode < modes; mode++) {
                kz_planned_case other = {from->c, from->stated | 1U << a};
                other.c.values[a] = mode;
                if (mode != from->c.values[a] && (b == 0 || !is_laid_out_alike(&other.c, &from->c)))
                    KZ_TRY(stretch_each(&other, boundaries[b], take, closure));
            }
        }
    }
    return KZ_OK;
}
