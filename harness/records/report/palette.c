/* A variant's name has one colour and mark on every page, and no two of an op's variants share
 * both. The build's own names choose first, so that their looks do not depend on the database. */
#include "report/site.h"

#include "model/query.h"

/* Okabe and Ito's palette, which colour-blind readers can tell apart. Its black and its yellow each
 * vanish on one of the two backgrounds, and a grey stands in for them. */
static const uint32_t colours[] = {0x0A7AC0, 0x56B4E9, 0xD55E00, 0x999999,
                                   0xE69F00, 0xCC79A7, 0x009E73};
static const int marks[] = {7, 13, 11, 15, 5, 9};
static const struct {
    const char *role;
    int slot;
} reserved[] = {{"naive", 4}, {"peer", 5}, {"cpu", 6}};

/* Seven colours and six marks come round together after this many. */
enum { SLOTS = 42 };

const kz_look kz_ceiling_look = {0x656D76, 1}, kz_rule_look = {0xE6E8EB, 1},
              kz_ink_look = {0x1F2328, 1};

/* One variant of one op. */
typedef struct kz_palette_row {
    const char *op, *variant;
    int wish; /* the slot for its role, or 0 */
    bool foreign;
    int slot;
    uint64_t *taken;   /* the slots in use in its op */
    uint64_t op_slots; /* which the op's first row holds */
} palette_row;

static void add(kz_site *site, const char *op, const char *variant, const char *role,
                bool foreign) {
    int wish = 0;
    for (int i = 0; i < KZ_COUNT(reserved); i++)
        if (strcmp(*role ? role : variant, reserved[i].role) == 0)
            wish = reserved[i].slot;
    KZ_PUSH(site, &site->palette, (palette_row){op, variant, wish, foreign, -1});
}

static int by_op(const void *left, const void *right) {
    const palette_row *a = left, *b = right;
    return KZ_ORDER_BY(strcmp(a->op, b->op), strcmp(a->variant, b->variant));
}

static int by_variant(const void *left, const void *right) {
    const palette_row *a = *(palette_row *const *)left, *b = *(palette_row *const *)right;
    return KZ_ORDER_BY(strcmp(a->variant, b->variant), a->foreign - b->foreign, b->wish - a->wish);
}

/* The first row of a name speaks for all. Past the last free slot, names take turns. */
static void choose(palette_row **named, int count, int turn) {
    uint64_t taken = 0;
    for (int i = 0; i < count; i++)
        taken |= named[i]->foreign == named[0]->foreign ? *named[i]->taken : 0;
    int slot = named[0]->wish;
    if (taken >> slot & 1)
        slot = __builtin_ctzll(~taken);
    slot = slot < SLOTS ? slot : turn % SLOTS;
    for (int i = 0; i < count; i++) {
        named[i]->slot = slot;
        *named[i]->taken |= UINT64_C(1) << slot;
    }
}

static void choose_all(palette_row **sorted, int count) {
    for (int round = 0; round < 4; round++)
        for (int first = 0, end = 0; first < count; first = end) {
            while (end < count && strcmp(sorted[end]->variant, sorted[first]->variant) == 0)
                end++;
            if (2 * sorted[first]->foreign + (sorted[first]->wish == 0) == round)
                choose(sorted + first, end - first, first);
        }
}

void kz_choose_looks(kz_site *site) {
    const kz_registry *registry = site->report->registry;
    for (int i = 0; i < registry->variant_count; i++) {
        const kz_variant *v = registry->variants[i].variant;
        if (v->role != KZ_MUTANT)
            add(site, v->op, v->name, kz_role_name(v->role), false);
    }
    sqlite3_stmt *row =
        kz_site_query(site, "SELECT op, variant, max(role) FROM latest GROUP BY op, variant");
    while (kz_next_row(site, row))
        add(site, kz_keep(site, kz_column_text(row, 0)), kz_keep(site, kz_column_text(row, 1)),
            kz_column_text(row, 2), true);
    KZ_SORT(&site->palette, by_op);
    palette_row *rows = site->palette.items;
    KZ_LIST(palette_row *) sorted = {0};
    for (int i = 0; i < site->palette.count; i++) {
        bool same_op = i > 0 && strcmp(rows[i].op, rows[i - 1].op) == 0;
        rows[i].taken = same_op ? rows[i - 1].taken : &rows[i].op_slots;
        KZ_PUSH(site, &sorted, &rows[i]);
    }
    KZ_SORT(&sorted, by_variant);
    choose_all(sorted.items, sorted.count);
    free(sorted.items);
}

kz_look kz_look_of(const kz_site *site, const char *op, const char *variant) {
    const palette_row key = {op, variant}, *e = NULL;
    if (site->palette.count)
        e = bsearch(&key, site->palette.items, (size_t)site->palette.count, sizeof key, by_op);
    if (!e || e->slot < 0)
        return (kz_look){kz_ceiling_look.colour, marks[0]};
    return (kz_look){colours[e->slot % KZ_COUNT(colours)], marks[e->slot % KZ_COUNT(marks)]};
}

kz_look kz_hollow(kz_look look) {
    return (kz_look){look.colour, look.mark - 1};
}
