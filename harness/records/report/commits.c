/* A commit as the pages show it: its short name, its subject, and its page on the web. */
#include "report/site.h"

#include <strings.h>

/* ---- From a git remote to its pages. A remote is stored text from anyone's database, so the
 * address is put together afresh, from a scheme of ours and a host and a path of plain letters. */

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* The port of ssh or of git's own protocol says nothing of the web server's. */
static const struct {
    const char *start, *web;
    bool keeps_port;
} schemes[] = {{"https://", "https", true},
               {"http://", "http", true},
               {"ssh://", "https", false},
               {"git+ssh://", "https", false},
               {"git://", "https", false}};

/* The first whose word is in the host's name. Most forges follow GitHub. */
static const struct {
    const char *word, *route; /* with no route, the remote does not give the page */
} forges[] = {{"gitlab", "/-/commit/"},    {"bitbucket.org", "/commits/"},
              {"bitbucket", NULL},         {"googlesource.com", "/+/"},
              {"ssh.dev.azure.com", NULL}, {"vs-ssh.visualstudio.com", NULL},
              {"amazonaws.com", NULL},     {"", "/commit/"}};

/* These offer ssh on port 443 under a second name. */
static const char *const ssh_hosts[] = {"ssh.github.com", "altssh.gitlab.com",
                                        "altssh.bitbucket.org"};

typedef struct {
    const char *web;
    kz_phrase host;
    kz_word port; /* with its colon */
    const char *path;
} parts;

static const char *after_the_user(const char *text, const char *ends) {
    const char *at = memrchr(text, '@', strcspn(text, ends));
    return at ? at + 1 : text;
}

/* SCHEME://[USER@]HOST[:PORT]/PATH, or [USER@]HOST:PATH as scp has it. */
static bool split(const char *remote, parts *p) {
    int s = 0;
    while (s < KZ_COUNT(schemes) &&
           strncasecmp(remote, schemes[s].start, strlen(schemes[s].start)) != 0)
        s++;
    bool is_url = s < KZ_COUNT(schemes), is_web = is_url && schemes[s].keeps_port;
    const char *host = after_the_user(remote + (is_url ? strlen(schemes[s].start) : 0), "/");
    const char *end = host + strspn(host, ALPHANUMERIC ".-");
    *p = (parts){is_url ? schemes[s].web : "https", kz_phrase_of("%.*s", (int)(end - host), host)};
    if (is_url && *end == ':') {
        int size = 1 + (int)strspn(end + 1, "0123456789");
        p->port = kz_format("%.*s", is_web ? size : 0, end);
        end += size;
    }
    p->path = end + 1;
    /* A name with no dot is most likely an alias in someone's ssh configuration. */
    return *end == (is_url ? '/' : ':') && (is_web ? *p->host.text : !!strchr(p->host.text, '.'));
}

static const char *route_on(const char *host) {
    int f = 0;
    while (!strcasestr(host, forges[f].word))
        f++;
    return forges[f].route;
}

/* "https://github.com/me/kernels/commit/" for "git@github.com:me/kernels.git". It is http or https,
 * and has no user or password. It is empty for a folder, or a remote of any other form. */
static kz_phrase commit_pages(const char *remote) {
    enum { LONGEST = 300 };
    const kz_phrase none = {""};
    parts p;
    if (strlen(remote) > LONGEST || !split(remote, &p))
        return none;
    int size = (int)strspn(p.path, ALPHANUMERIC "._~%+-/");
    if (*p.path == '/' || strstr(p.path, "..") || (p.path[size] && !strchr("?#", p.path[size])))
        return none;
    while (size > 0 && p.path[size - 1] == '/')
        size--;
    if (size >= 4 && strncmp(p.path + size - 4, ".git", 4) == 0)
        size -= 4;
    const char *host = p.host.text, *route = route_on(host);
    for (int i = 0; i < KZ_COUNT(ssh_hosts); i++)
        if (strcasecmp(host, ssh_hosts[i]) == 0)
            host = strchr(host, '.') + 1;
    if (!route || size == 0)
        return none;
    return kz_phrase_of("%s://%s%s/%.*s%s", p.web, host, p.port.text, size, p.path, route);
}

/* ---- Commits ---- */

/* The digits of a hash, which may be of a changed tree; 0 for any other name, such as a tag. */
static int hash_size(const char *id) {
    enum { SHORTEST = 7, LONGEST = 64 };
    size_t size = strspn(id, "0123456789abcdef");
    bool ends = !id[size] || strcmp(id + size, "-dirty") == 0;
    return ends && size >= SHORTEST && size <= LONGEST ? (int)size : 0;
}

const kz_shown_commit *kz_commit_of(kz_site *site, const char *id) {
    static const kz_shown_commit unknown = {.id = "", .subject = "", .pages = ""};
    kz_key key = {(char *)id, strlen(id) + 1};
    kz_shown_commit *c = NULL;
    if (!kz_succeeds(site, kz_find_or_add(&site->commits, &key, sizeof *c, (void **)&c)))
        return &unknown;
    if (c->id)
        return c;
    kz_ranked_commit *ranked = NULL;
    bool is_ranked = *id && kz_succeeds(site, kz_find_commit(&site->order, id, &ranked));
    *c = (kz_shown_commit){c->key,
                           c->key.bytes,
                           "",
                           "",
                           *id ? kz_format("commit %s", kz_short_commit(id).text)
                               : kz_short_commit(id),
                           is_ranked ? ranked->rank : 0};
    /* Several clones may have timed one commit, and only some of them know its remote. */
    static const char sql[] =
        "SELECT repository, commit_subject FROM revision WHERE commit_id = ?2 ORDER BY id";
    sqlite3_stmt *row = kz_site_query_with(site, sql, kz_text_value(id));
    while (kz_next_row(site, row)) {
        if (!*c->subject)
            c->subject = kz_keep(site, kz_column_text(row, 1));
        if (!*c->pages && hash_size(id))
            c->pages = kz_keep(site, commit_pages(kz_column_text(row, 0)).text);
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
