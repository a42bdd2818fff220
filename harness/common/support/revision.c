#include "support/revision.h"

#include "support/built.h"
#include "support/files.h"
#include "support/git.h"
#include "support/utf8.h"

#include <stdlib.h>

/* Up to the end of the line. Git keeps any bytes, so what is not a letter becomes a mark. */
static void copy_line(char *to, size_t size, const char *text) {
    size_t used = 0;
    while (*text && *text != '\n') {
        size_t length = (size_t)kz_letter_size(text);
        if (used + (length ? length : 1) >= size)
            break;
        if (length)
            memcpy(to + used, text, length);
        else
            to[used] = *text == '\t' ? ' ' : '?';
        used += length ? length : 1;
        text += length ? length : 1;
    }
    to[used] = '\0';
}

static const char *next_line(const char *text) {
    text += strcspn(text, "\n");
    return text + (*text != '\0');
}

/* `log` is the commit's time in seconds, and on the next line its subject. */
static void describe(kz_revision *revision, const char *log) {
    char *end;
    const int64_t year_10000 = 253402300800;
    int64_t seconds = strtoll(log, &end, 10);
    if (end > log && *log != '\n' && seconds >= 0 && seconds < year_10000)
        revision->committed_at = kz_date_text(1000 * seconds);
    copy_line(revision->subject, sizeof revision->subject, next_line(log));
}

kz_revision kz_bare_revision(const char *commit_id) {
    kz_revision revision = {.depth = -1};
    copy_line(revision.commit_id, sizeof revision.commit_id, commit_id);
    return revision;
}

kz_revision kz_own_revision(void) {
    kz_revision own = kz_bare_revision(kz_commit);
    copy_line(own.repository, sizeof own.repository, kz_repository);
    describe(&own, kz_commit_log);
    own.depth = kz_commit_depth;
    return own;
}

/* A token may stand for the user, for the password, or in the query. Only git@host:path keeps its
 * user, without which it would not be known for an address. mk/commit.sh has the same rules. */
static void remove_credentials(char *url) {
    char *scheme = strstr(url, "://"), *host = scheme ? scheme + 3 : url;
    char *at = strrchr(host, '@');
    bool has_password = at && *host != '/' && host + strcspn(host, ":") < at;
    if (has_password || (scheme && at && strcspn(host, "@") < strcspn(host, "/")))
        memmove(host, at + 1, strlen(at));
    if (scheme)
        host[strcspn(host, "?#")] = '\0';
}

/* That of origin, or else of the first remote. NULL if there is none. */
static char *remote_url(const char *top) {
    char *url, *names = NULL;
    if (KZ_GIT(top, &url, "remote", "get-url", "origin") != KZ_OK &&
        KZ_GIT(top, &names, "remote") == KZ_OK && *names) {
        names[strcspn(names, "\n")] = '\0';
        KZ_GIT(top, &url, "remote", "get-url", "--", names);
    }
    free(names);
    if (url)
        remove_credentials(url);
    return url;
}

/* A linked worktree goes by its main one's name, so that they share a history. */
static kz_status name_repository(const char *top, kz_revision *revision) {
    char *name = remote_url(top);
    if (!name) {
        char *list;
        KZ_TRY(KZ_GIT(top, &list, "worktree", "list", "--porcelain"));
        list[strcspn(list, "\n")] = '\0';
        name = strdup(kz_last_name(list));
        free(list);
    }
    if (!name)
        return kz_out_of_memory();
    copy_line(revision->repository, sizeof revision->repository, name);
    free(name);
    return KZ_OK;
}

/* A shallow clone counts only the ancestors that it has. */
static kz_status count_ancestors(const char *top, kz_revision *revision) {
    char *text;
    KZ_TRY(KZ_GIT(top, &text, "rev-parse", "--is-shallow-repository"));
    bool is_shallow = strcmp(text, "false") != 0;
    free(text);
    if (is_shallow)
        return KZ_OK;
    KZ_TRY(KZ_GIT(top, &text, "rev-list", "--count", revision->commit_id, "--"));
    revision->depth = strtoll(text, NULL, 10) - 1;
    free(text);
    return KZ_OK;
}

static kz_status read_checkout(const char *top, kz_revision *revision) {
    char *text;
    bool has_changes;
    KZ_TRY(name_repository(top, revision));
    KZ_TRY(KZ_GIT(top, &text, "rev-list", "--max-count=1", "--ignore-missing", "--encoding=UTF-8",
                  "--format=%ct%n%s", "HEAD", "--"));
    bool has_commit = kz_starts_with(text, "commit ");
    if (has_commit) {
        copy_line(revision->commit_id, sizeof revision->commit_id, text + strlen("commit "));
        describe(revision, next_line(text));
    }
    free(text);
    if (!has_commit)
        return KZ_OK;
    KZ_TRY(count_ancestors(top, revision));
    KZ_TRY(kz_find_changes(top, &has_changes));
    kz_append(revision->commit_id, sizeof revision->commit_id, "%s", has_changes ? "-dirty" : "");
    return KZ_OK;
}

kz_status kz_read_revision(const char *folder, kz_revision *revision) {
    char *top;
    *revision = kz_bare_revision(KZ_UNKNOWN_COMMIT);
    kz_status status = KZ_GIT(folder, &top, "rev-parse", "--show-toplevel");
    /* A worktree whose repository has gone is "not a git repository: PATH", and is a failure. */
    if (status == KZ_FAILED && strstr(kz_message(), "not a git repository (or any"))
        return KZ_OK;
    if (status == KZ_OK)
        status = read_checkout(top, revision);
    free(top);
    if (status != KZ_OK)
        *revision = kz_bare_revision(KZ_UNKNOWN_COMMIT);
    return status;
}
