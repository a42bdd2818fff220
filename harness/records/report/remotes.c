/* A remote is stored text from anyone's database. So the address is put together afresh, from a
 * scheme of ours and a host and a path of plain letters. */
#include "report/remotes.h"

#include <string.h>
#include <strings.h>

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

kz_phrase kz_commit_pages(const char *remote) {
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
