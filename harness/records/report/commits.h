/* A commit as the pages show it: its short name, its subject, and its page on the web. */
#ifndef KZOO_COMMITS_H
#define KZOO_COMMITS_H

#include "history/keys.h"
#include "report/site.h"

/* What is unknown is empty. */
typedef struct {
    kz_key key;
    const char *id, *subject;
    const char *pages; /* with the commit's hash after it, this is the address of its page */
    kz_word words;     /* "commit 0123456789" */
    double place;      /* a later commit of the same repository has a greater one */
} kz_shown_commit;

/* Never NULL. It lasts as long as the site. */
const kz_shown_commit *kz_commit_of(kz_site *site, const char *id);

/* The short name, as a link if the commit has a page. */
void kz_write_commit_name(kz_site *site, sqlite3_str *page, const char *id);

/* The same, and then its subject. */
void kz_write_commit(kz_site *site, sqlite3_str *page, const char *id);

/* In SQL over `result JOIN run`: the result's own commit. */
#define KZ_COMMIT_SQL                                                                              \
    "coalesce((SELECT commit_id FROM revision WHERE revision.id = revision), run.commit_id)"

#endif
