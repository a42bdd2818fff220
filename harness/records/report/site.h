/* A report in the making: the current times, which most pages draw from, and the means to write.
 * The first failure is kept in `status`, and whatever follows it does nothing, so that the code of
 * a page need not check each step. */
#ifndef KZOO_SITE_H
#define KZOO_SITE_H

#include "history/series.h"
#include "report/format.h"
#include "report/gnuplot.h"
#include "report/report.h"
#include "store/database.h"

/* The mark is one of gnuplot's point types. */
typedef struct {
    uint32_t colour;
    int mark;
} kz_look;

/* The latest time of a variant on a case, on one card. What is unknown is 0 or empty. */
typedef struct {
    const char *variant, *knobs, *role, *card, *started_at, *commit_id;
    const char *precision;       /* as kz_precision_to_show gives it */
    const char *problem, *iters; /* with a residual: the params less `iters`, and `iters` */
    double median_us, low_us, high_us, copy_us, arithmetic_us, bytes, flops, residual;
    kz_look look;
    int device;
    int method; /* of a verified time: higher for later versions of the timer or the generators */
    bool verified;
    bool disturbed; /* it was flagged; false is no evidence of calm */
    bool earlier;   /* the site has times of a later method */
    bool newest;    /* among the cards of its model */
    bool best;      /* it is what kz_best gives */
} kz_time;

static inline bool kz_is_bound_by_arithmetic(const kz_time *time) {
    return time->copy_us > 0 && time->arithmetic_us > time->copy_us;
}

/* Its speed in percent of the limit that binds it; 0 if it was timed beside no copy. */
static inline double kz_share_of_limit(const kz_time *time) {
    return 100 * (kz_is_bound_by_arithmetic(time) ? time->arithmetic_us : time->copy_us) /
           time->median_us;
}

/* Its times are in the order of variant, device and age. */
typedef struct {
    const char *params, *mode;
    const kz_time *times;
    int count;
    double bytes;
} kz_timed_case;

/* Its cases are in the order of mode and size. */
typedef struct {
    const char *name;
    kz_word file;
    kz_timed_case *cases;
    int count;
    bool has_page;
} kz_timed_op;

/* A model of device, with all of its cards. */
typedef struct {
    const char *name;
    kz_word file;
    bool is_cpu, has_verified;
} kz_model;

typedef struct {
    const kz_report *report;
    kz_status status;
    kz_database db;
    kz_folder folder;
    kz_plot_queue queue;
    kz_history history;
    kz_commit_order order;    /* of all results, where the history's is of its own times */
    double *superseded;       /* by rank: when a later commit of its repository was first run */
    void *texts, *commits;    /* search trees */
    KZ_LIST(kz_timed_op) ops; /* by name */
    KZ_LIST(kz_model) models; /* by name, the CPUs last */
    KZ_LIST(kz_timed_case) cases;
    KZ_LIST(kz_time) times;
    KZ_LIST(struct kz_palette_row) palette;
    KZ_LIST(struct kz_sparkline) sparklines;
} kz_site;

/* ---- report.c ---- */

/* Keeps the status, if it is the site's first failure. Says whether the site is still sound. */
bool kz_succeeds(kz_site *site, kz_status status);

#define KZ_PUSH(SITE, LIST, ...) kz_succeeds(SITE, KZ_ADD(LIST, __VA_ARGS__))

/* A copy that lasts as long as the site. Equal texts give the same pointer. */
const char *kz_keep(kz_site *site, const char *text);

/* The string's text. If memory ran out while it grew, the site has failed. */
const char *kz_whole_text(kz_site *site, sqlite3_str *string);

void kz_save(kz_site *site, const char *file, const char *text);

/* Starts a query, with the label to draw (or NULL) as ?1, and `value` as ?2. Call kz_next_row until
 * it gives false, which frees the statement. */
sqlite3_stmt *kz_site_query(kz_site *site, const char *sql);
sqlite3_stmt *kz_site_query_with(kz_site *site, const char *sql, kz_field value);
bool kz_next_row(kz_site *site, sqlite3_stmt *row);

/* The same for statements that give no rows. */
void kz_site_execute(kz_site *site, const char *const *statements, int count);

/* In SQL: the runs to draw. Those of `compare --base` are of other revisions, so must be asked for.
 */
#define KZ_DRAWN_RUNS "(label = ?1 OR (?1 IS NULL AND NOT " KZ_IS_COMPARISON_SQL "))"

/* ---- recency.c ---- */

/* Ranks the commits, and defines the functions that the SQL below calls. */
void kz_define_recency(kz_site *site);

/* In SQL over `result`: a number that grows with the commit, and within one with the run's start.
 * For times the method comes before both, as it does in a series. */
#define KZ_TIMED_RECENCY_SQL "recency_of(result.run, result.revision)"
#define KZ_RECENCY_SQL "(" KZ_TIMED_RECENCY_SQL " & ((1 << 48) - 1))"

/* In SQL over `result`: the run's start in seconds, or else when a later commit of its repository
 * was first run, if that is earlier. */
#define KZ_CURRENT_UNTIL_SQL "current_until(result.run, result.revision)"

/* ---- commits.c ---- */

/* A commit as the pages show it. What is unknown is empty. */
typedef struct {
    kz_key key;
    const char *id, *subject;
    const char *pages; /* with the commit's hash after it, this is the address of its page */
    kz_word name;      /* "commit 0123456789", or "no commit" */
    double rank;       /* a later commit of the same repository has a greater one */
} kz_shown_commit;

/* Never NULL. It lasts as long as the site. */
const kz_shown_commit *kz_commit_of(kz_site *site, const char *id);

/* The short name, as a link if the commit has a page. */
void kz_write_commit_name(kz_site *site, sqlite3_str *page, const char *id);

/* The same, and then its subject. */
void kz_write_commit(kz_site *site, sqlite3_str *page, const char *id);

/* ---- latest.c ---- */

/* Needs the table of failures. */
void kz_load_times(kz_site *site);

kz_timed_op *kz_find_timed_op(const kz_site *site, const char *name); /* or NULL */

/* Each op's part of an allowance that they all share; at least 1. */
int kz_share_of(const kz_site *site, int allowance);

/* The fastest verified time of a variant with the role, or NULL. Here and below, only the times of
 * the latest method that the case has on that device compete. */
const kz_time *kz_fastest(const kz_timed_case *c, int device, const char *role);

/* The fastest verified time of the zoo's own variants, or else a peer's; or NULL. */
const kz_time *kz_best(const kz_timed_case *c, int device);

/* ---- palette.c ---- */

/* Gives a look to each variant of the registry, and to each in the table `latest`. */
void kz_choose_looks(kz_site *site);
kz_look kz_look_of(const kz_site *site, const char *op, const char *variant);

/* The same with a hollow mark, as an unverified time has. */
kz_look kz_hollow(kz_look look);

extern const kz_look kz_ceiling_look, kz_rule_look, kz_ink_look;

/* ---- names.c ---- */

typedef struct {
    char text[400];
} kz_phrase;

kz_phrase kz_phrase_of(const char *format, ...) KZ_PRINTF(1, 2);

/* "rows=8 cols=64 dtype=f32": the op's sizes, and the axes that are off their defaults; every axis
 * for an op that this build lacks. A mode other than cold is added. */
kz_phrase kz_case_name(kz_site *site, const char *op, const char *params, const char *mode);

/* "vector block=128" */
kz_phrase kz_variant_name(kz_site *site, const char *variant, const char *knobs);

/* " (storage)" for a time of a lower precision, to follow its variant's name; or empty. */
kz_word kz_precision_note(const kz_time *time);

/* "eager block=128 (storage)" */
kz_phrase kz_timed_variant_name(kz_site *site, const kz_time *time);

/* The median, with a sign before it if it was disturbed, and one after it if its method is earlier.
 */
kz_word kz_flagged_time(const kz_time *time);

/* "224.4 µs (223.9 to 224.9)", with the interval only if there is one. */
kz_phrase kz_interval_text(double median_us, double low_us, double high_us);

/* The variant, the time, and where and when it was measured, parted by tabs. */
kz_phrase kz_describe_time(kz_site *site, const kz_time *time);

#endif
