#include "revisions/bisection.h"

#include "support/git.h"
#include "support/json.h"

#include <math.h>

static const char *const verdicts[] = {[KZ_COMMIT_GOOD] = "good",
                                       [KZ_COMMIT_SLOWER] = "slower",
                                       [KZ_COMMIT_WRONG] = "wrong",
                                       [KZ_COMMIT_UNTESTABLE] = "skipped"};

static const kz_tested_commit *find_tested(const kz_bisection *b, const char *id) {
    for (int i = 0; i < b->tested.count; i++)
        if (strcmp(b->tested.items[i].commit.id, id) == 0)
            return &b->tested.items[i];
    return NULL;
}

/* ---- One commit ---- */

/* A branch that forked before the good commit lacks the gains made since, and is no worse for that.
 * So a commit is held to the last ancestor that it shares with the good one. */
static kz_status find_base(const kz_bisection *b, const char *id, kz_named_commit *base) {
    const char *top = b->experiment->top.text;
    char *shared;
    *base = b->good;
    kz_status status = KZ_GIT(top, &shared, "merge-base", b->good.id, id);
    if (status != KZ_OK)
        return status == KZ_FAILED ? KZ_OK : status;
    status = kz_name_commit(top, shared, base);
    free(shared);
    return status;
}

static kz_status find_fault(kz_bisection *b, kz_turns *turns, kz_tested_commit *tested) {
    kz_free_fault(&b->fault);
    kz_status status = kz_find_fault(turns, &b->fault);
    if (status == KZ_OK || status == KZ_BAD_INPUT)
        KZ_TRY(b->show_ends(b->closure, &turns->comparison));
    KZ_TRY(status);
    tested->verdict = b->fault.kind;
    for (int i = 0; i < b->fault.cases.count; i++)
        tested->ratio = fmax(tested->ratio, b->fault.cases.items[i].ratio);
    return KZ_OK;
}

/* The bad commit shows what the fault is, and the others are searched for it. */
static kz_status test(kz_bisection *b, const kz_named_commit *base, kz_tested_commit *tested) {
    bool is_good = strcmp(base->id, b->good.id) == 0;
    kz_revision_tree tree = {0}, fork = {0};
    kz_turns turns = {b->experiment, {is_good ? &b->good_tree : &fork, &tree}, true};
    kz_status status = kz_prepare_tree(b->experiment, &tested->commit, &tree);
    if (status == KZ_OK && !is_good)
        status = kz_prepare_tree(b->experiment, base, &fork);
    if (status == KZ_OK)
        status = tested == b->tested.items
                     ? find_fault(b, &turns, tested)
                     : kz_judge_commit(&turns, &b->fault, &tested->verdict, &tested->ratio);
    kz_end_turns(&turns);
    kz_discard_tree(&tree);
    kz_discard_tree(&fork);
    return status;
}

static kz_status add_commit(kz_bisection *b, const char *revision) {
    kz_tested_commit added = {0};
    KZ_TRY(kz_name_commit(b->experiment->top.text, revision, &added.commit));
    return KZ_ADD(&b->tested, added);
}

static kz_status test_between(kz_bisection *b, const char *id) {
    KZ_TRY(add_commit(b, id));
    kz_tested_commit *t = &b->tested.items[b->tested.count - 1];
    kz_named_commit base;
    kz_tell(b->experiment->listener, "testing %s, of %d suspects", t->commit.title,
            b->suspects.count);
    KZ_TRY(find_base(b, t->commit.id, &base));
    kz_status status = test(b, &base, t);
    if (status == KZ_OK && t->verdict == KZ_COMMIT_UNTESTABLE)
        status = kz_fail(KZ_UNSUPPORTED, "%s has no result to compare for the cases that got worse",
                         t->commit.title);
    if (status == KZ_UNSUPPORTED) {
        t->verdict = KZ_COMMIT_UNTESTABLE;
        snprintf(t->reason, sizeof t->reason, "%s", kz_message());
        kz_tell(b->experiment->listener, "skipped: %s", t->reason);
        return KZ_OK;
    }
    KZ_TRY(status);
    kz_tell(b->experiment->listener, "%.10s is %s%s", t->commit.id, verdicts[t->verdict],
            t->verdict == KZ_COMMIT_SLOWER ? kz_format(", at %.3f", t->ratio).text : "");
    return KZ_OK;
}

/* ---- The search ---- */

/* The commits that may be the first bad one, those that best halve the rest first. */
static kz_status list_suspects(kz_bisection *b) {
    kz_words arguments = {0};
    kz_add_words(&arguments,
                 KZ_WORDS("rev-list", "--bisect-all", b->tested.items[b->first_bad].commit.id));
    kz_add_word(&arguments, "^%s", b->good.id);
    for (int i = 0; i < b->tested.count; i++)
        if (i != b->first_bad && b->tested.items[i].verdict == KZ_COMMIT_GOOD)
            kz_add_word(&arguments, "^%s", b->tested.items[i].commit.id);
    kz_add_word(&arguments, "--");
    char *lines;
    kz_status status = kz_run_git(b->experiment->top.text, arguments.words, &lines, NULL);
    kz_free_words(&arguments);
    if (status != KZ_OK)
        return KZ_ENVIRONMENT;
    kz_free_words(&b->suspects);
    for (char *rest = lines; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        kz_add_word(&b->suspects, "%.*s", (int)strcspn(line, " "), line);
    }
    free(lines);
    return KZ_OK;
}

/* A wrong commit has no time, and may have been mended long before the slowdown. So it is passed
 * over, and counts as bad only if it is still a suspect when no other is left to test. */
static kz_status search(kz_bisection *b) {
    for (;;) {
        KZ_TRY(list_suspects(b));
        const char *untested = NULL;
        const kz_tested_commit *wrong = NULL;
        for (int i = b->suspects.count - 1; i >= 0; i--) {
            const kz_tested_commit *t = find_tested(b, b->suspects.words[i]);
            if (!t)
                untested = b->suspects.words[i];
            else if (t != &b->tested.items[b->first_bad] && t->verdict == KZ_COMMIT_WRONG)
                wrong = t;
        }
        if (untested) {
            KZ_TRY(test_between(b, untested));
            if (b->tested.items[b->tested.count - 1].verdict == b->fault.kind)
                b->first_bad = b->tested.count - 1;
        } else if (wrong) {
            b->first_bad = (int)(wrong - b->tested.items);
        } else {
            return KZ_OK;
        }
    }
}

static kz_status check_worse(kz_bisection *b, const kz_named_commit *base) {
    kz_tested_commit *bad = b->tested.items;
    kz_tell(b->experiment->listener, "testing %s against %s", bad->commit.title, base->title);
    KZ_TRY(test(b, base, bad));
    if (bad->verdict != KZ_COMMIT_GOOD)
        return KZ_OK;
    return kz_fail(
        KZ_BAD_INPUT, "%s is not slower than %s, nor wrong, so there is nothing to find%s",
        bad->commit.title, base->title,
        base == &b->good ? "" : ": its branch forks there, and GOOD's has improved since");
}

static kz_status bisect(kz_bisection *b, const char *good, const char *bad) {
    KZ_TRY(kz_name_commit(b->experiment->top.text, good, &b->good));
    KZ_TRY(add_commit(b, bad));
    kz_named_commit base;
    const char *bad_id = b->tested.items->commit.id;
    KZ_TRY(find_base(b, bad_id, &base));
    if (strcmp(b->good.id, bad_id) == 0)
        return kz_fail(KZ_BAD_INPUT, "%.200s and %.200s are the same commit", good, bad);
    if (strcmp(base.id, bad_id) == 0)
        return kz_fail(KZ_BAD_INPUT, "%.200s is an ancestor of %.200s; give the good commit first",
                       bad, good);
    KZ_TRY(kz_prepare_tree(b->experiment, &b->good, &b->good_tree));
    KZ_TRY(check_worse(b, &b->good));
    if (strcmp(base.id, b->good.id) != 0)
        KZ_TRY(check_worse(b, &base));
    return search(b);
}

kz_status kz_bisect(kz_bisection *b, const char *good, const char *bad) {
    kz_status status = bisect(b, good, bad);
    return status == KZ_UNSUPPORTED ? KZ_BAD_INPUT : status;
}

void kz_free_bisection(kz_bisection *b) {
    kz_discard_tree(&b->good_tree);
    kz_free_fault(&b->fault);
    kz_free_words(&b->suspects);
    free(b->tested.items);
}

/* ---- The answer ---- */

kz_status kz_write_bisection(const kz_bisection *b, const kz_streams *streams) {
    FILE *out = streams->out;
    const kz_tested_commit *bad = &b->tested.items[b->first_bad];
    bool is_slower = bad->verdict == KZ_COMMIT_SLOWER, is_found = b->suspects.count == 1;
    const char *kind = is_slower ? "slow" : "wrong";
    if (streams->format == KZ_AS_JSON) {
        const char *const texts[][2] = {{"commit_id", is_found ? bad->commit.id : NULL},
                                        {"verdict", verdicts[bad->verdict]}};
        kz_print_json_texts(out, texts, KZ_COUNT(texts));
        fprintf(out, ",\"ratio\":%s,\"suspects\":[",
                is_slower ? kz_format("%.7g", bad->ratio).text : "null");
        for (int i = 0; i < b->suspects.count; i++)
            fprintf(out, "%s\"%s\"", i ? "," : "", b->suspects.words[i]);
        fputs("]}\n", out);
    } else if (is_found) {
        fprintf(out, "%s is the first bad commit\n  %s is %s", bad->commit.id, bad->commit.title,
                kind);
        if (is_slower)
            fprintf(out, ": it takes up to %.3f times as long, and BAD %.3f times", bad->ratio,
                    b->tested.items->ratio);
        fputc('\n', out);
    } else {
        fprintf(out, "Commits had to be skipped, so the first %s commit is one of these %d:\n",
                kind, b->suspects.count);
        for (int i = 0; i < b->suspects.count; i++) {
            const kz_tested_commit *t = find_tested(b, b->suspects.words[i]);
            fprintf(out, "  %s  %-7s  ", t->commit.id, verdicts[t->verdict]);
            kz_write_line(out, t->reason[0] ? t->reason : t->commit.title);
        }
    }
    return is_found ? KZ_OK : KZ_FAILED;
}
