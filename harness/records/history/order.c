/* Comparing each pair by the best fact that both have would be no order, since it can go in a
 * circle. So each commit gets one time, which ancestry may bring forward. */
#include "history/order.h"

#include "support/arrays.h"
#include "support/text.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>

kz_status kz_find_commit(kz_commits *commits, const char *id, kz_commit **commit) {
    KZ_TRY(kz_grow(&commits->all, commits->count, sizeof(kz_commit *)));
    /* An empty id has a second text in its key, which no other has. */
    kz_word number = kz_format("%d", commits->count);
    const char *texts[] = {id, number.text};
    kz_key key = {0};
    kz_status status = kz_set_key(&key, texts, *id ? 1 : 2);
    if (status == KZ_OK && kz_ends_with(id, "-dirty")) {
        key.size -= strlen("-dirty");
        key.bytes[key.size - 1] = '\0';
    }
    if (status == KZ_OK)
        status = kz_find_or_add(&commits->tree, &key, sizeof **commit, (void **)commit);
    free(key.bytes);
    if (status == KZ_OK && !(*commit)->repository) {
        **commit = (kz_commit){(*commit)->id, "", "", -1, NAN, INFINITY, .rank = commits->count};
        commits->all[commits->count++] = *commit;
    }
    return status;
}

void kz_note_timing(kz_commit *commit, int64_t run, double seconds) {
    if (seconds < commit->first_timed ||
        (seconds == commit->first_timed && run < commit->first_run)) {
        commit->first_timed = seconds;
        commit->first_run = run;
    }
}

static int order_of(double a, double b) {
    return (a > b) - (a < b);
}

/* Those without a depth come last. */
static int by_ancestry(const void *left, const void *right) {
    const kz_commit *a = *(kz_commit *const *)left, *b = *(kz_commit *const *)right;
    const int orders[] = {(a->depth < 0) - (b->depth < 0),
                          a->depth < 0 ? 0 : strcmp(a->repository, b->repository),
                          order_of((double)a->depth, (double)b->depth),
                          order_of(a->place, b->place),
                          order_of(a->first_timed, b->first_timed),
                          order_of((double)a->first_run, (double)b->first_run)};
    for (int i = 0; i < KZ_COUNT(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return a->rank - b->rank;
}

static int by_place(const void *left, const void *right) {
    const kz_commit *a = *(kz_commit *const *)left, *b = *(kz_commit *const *)right;
    return a->place != b->place ? order_of(a->place, b->place) : a->rank - b->rank;
}

static void rank_by(kz_commits *commits, int (*order)(const void *, const void *)) {
    if (commits->count > 0)
        qsort(commits->all, (size_t)commits->count, sizeof(kz_commit *), order);
    for (int i = 0; i < commits->count; i++)
        commits->all[i]->rank = i;
}

void kz_rank_commits(kz_commits *commits) {
    kz_commit **all = commits->all;
    for (int i = 0; i < commits->count; i++)
        all[i]->place = isnan(all[i]->date) ? all[i]->first_timed : all[i]->date;
    rank_by(commits, by_ancestry);
    /* A commit is no later than its descendants, whatever their authors' clocks said. */
    for (int i = commits->count - 1; i > 0; i--)
        if (all[i]->depth >= 0 && strcmp(all[i]->repository, all[i - 1]->repository) == 0)
            all[i - 1]->place = fmin(all[i - 1]->place, all[i]->place);
    rank_by(commits, by_place);
}

void kz_free_commits(kz_commits *commits) {
    tdestroy(commits->tree, free);
    free(commits->all);
}
