#include "revisions/turns.h"

#include "exchange/merge.h"

#include <stdio.h>
#include <unistd.h>

static kz_status compare(kz_turns *t) {
    static const kz_query everything;
    kz_comparison *c = &t->comparison;
    *c = (kz_comparison){{t->experiment->registry, &everything}, t->experiment->threshold};
    KZ_TRY(kz_compare_sides(c, (const char *[]){t->files[0].text, t->files[1].text}, NULL, NULL));
    for (int side = 0; side < 2; side++) {
        const kz_named_commit *commit = &t->trees[side]->commit;
        c->sides[side].kind = commit->id[0] ? "commit" : "the";
        c->sides[side].name = commit->id[0] ? commit->title : "working tree";
    }
    return KZ_OK;
}

static bool has_more_to_learn(const kz_turns *t) {
    const kz_comparison *c = &t->comparison;
    if (t->stops_if_broken && c->counts[KZ_BROKEN] > 0)
        return false;
    for (int i = 0; i < c->rows.count; i++)
        if (c->rows.items[i].ratio.ratio > 0)
            return true;
    return false;
}

kz_status kz_take_turns(kz_turns *t) {
    static const char *const roles[] = {"base", "new"};
    for (int side = 0; side < 2 && t->rounds == 0; side++)
        t->files[side] = kz_scratch_name(t->experiment, ".db");
    int last = (int)kz_min(t->rounds + t->experiment->rounds, KZ_MAX_REPEATS);
    while (t->rounds < last) {
        kz_tell_progress(t->experiment->listener, t->rounds, last, "rounds");
        kz_free_comparison(&t->comparison);
        for (int turn = 0; turn < 2; turn++) {
            int side = (t->rounds + turn) % 2;
            KZ_TRY(kz_bench_tree(t->experiment, t->trees[side], roles[side], t->files[side].text));
        }
        t->rounds++;
        KZ_TRY(compare(t));
        if (!has_more_to_learn(t))
            break;
    }
    return KZ_OK;
}

static void store(const kz_experiment *e, const char *file) {
    kz_database source = {0};
    kz_merged merged;
    if (kz_open_database(&source, file, KZ_TO_COPY) != KZ_OK ||
        kz_merge(&e->db, &source, e->registry, &merged) != KZ_OK)
        kz_tell(e->listener, "the runs were not stored: %s", kz_message());
    kz_close_database(&source);
}

void kz_end_turns(kz_turns *t) {
    char message[KZ_MESSAGE_SIZE]; /* the caller's failure, if any, outlasts one of ours */
    snprintf(message, sizeof message, "%s", kz_message());
    kz_free_comparison(&t->comparison);
    for (int side = 0; side < 2; side++)
        if (t->experiment->db.sql && access(t->files[side].text, F_OK) == 0)
            store(t->experiment, t->files[side].text);
    kz_set_message("%s", message);
}
