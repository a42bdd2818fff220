#include "report/commits.h"

#include "report/places.h"
#include "report/remotes.h"

#include <string.h>

typedef struct {
    kz_site *site;
    kz_shown_commit *commit;
} lookup;

/* The digits of a hash, which may be of a changed tree; 0 for any other name, such as a tag. */
static int hash_size(const char *id) {
    enum { SHORTEST = 7, LONGEST = 64 };
    size_t size = strspn(id, "0123456789abcdef");
    bool ends = !id[size] || strcmp(id + size, "-dirty") == 0;
    return ends && size >= SHORTEST && size <= LONGEST ? (int)size : 0;
}

/* Several clones may have timed one commit, and only some of them know its remote. */
static kz_status take_revision(void *closure, sqlite3_stmt *row) {
    lookup *l = closure;
    kz_shown_commit *c = l->commit;
    if (!*c->subject)
        c->subject = kz_keep(l->site, kz_column_text(row, 1), NULL);
    if (!*c->pages && hash_size(c->id))
        c->pages = kz_keep(l->site, kz_commit_pages(kz_column_text(row, 0)).text, NULL);
    return l->site->status;
}

const kz_shown_commit *kz_commit_of(kz_site *site, const char *id) {
    static const kz_shown_commit unknown = {.id = "", .subject = "", .pages = ""};
    kz_key key = {(char *)id, strlen(id) + 1};
    kz_shown_commit *c = NULL;
    if (site->status == KZ_OK)
        site->status = kz_find_or_add(&site->commits, &key, sizeof *c, (void **)&c);
    if (site->status != KZ_OK)
        return &unknown;
    if (!c->id) {
        *c = (kz_shown_commit){c->key, c->key.bytes,        "",
                               "",     kz_commit_words(id), kz_place_of(site, id)};
        kz_field field = kz_text_field("", id);
        kz_site_rows(site,
                     "SELECT repository, commit_subject FROM revision WHERE commit_id = ?2"
                     " ORDER BY id",
                     &field, take_revision, &(lookup){site, c});
    }
    return c;
}

/* A changed tree has no page, so its "-dirty" stays outside the link to the commit under it. */
void kz_write_commit_name(kz_site *site, sqlite3_str *page, const char *id) {
    const kz_shown_commit *c = kz_commit_of(site, id);
    if (!*c->pages) {
        kz_html(page, "<code>%s</code>", kz_short_commit(id).text);
        return;
    }
    int size = hash_size(id);
    kz_phrase hash = kz_phrase_of("%.*s", size, id);
    kz_html(page, "<code><a href=\"%s%s\" rel=\"noreferrer\" title=\"%s\">%s</a>%s</code>",
            c->pages, hash.text, c->subject, kz_short_commit(hash.text).text, id + size);
}

void kz_write_commit(kz_site *site, sqlite3_str *page, const char *id) {
    kz_write_commit_name(site, page, id);
    const char *subject = kz_commit_of(site, id)->subject;
    if (*subject)
        kz_html(page, " <q>%s</q>", subject);
}
