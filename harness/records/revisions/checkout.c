#include "revisions/checkout.h"

#include "support/git.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- Paths ---- */

/* Resolves as much of the path as exists. */
static kz_path resolve(const char *path) {
    kz_path real;
    if (realpath(*path ? path : ".", real.text))
        return real;
    if (!*path || strcmp(path, "/") == 0)
        return (kz_path){""};
    return kz_locate(path);
}

kz_path kz_locate(const char *path) {
    kz_path folder = resolve(kz_folder_of(path).text);
    const char *name = kz_last_name(path);
    if (!*name || strcmp(name, ".") == 0)
        return folder;
    if (strcmp(name, "..") == 0)
        return kz_folder_of(folder.text);
    return kz_join(strcmp(folder.text, "/") == 0 ? "" : folder.text, name);
}

const char *kz_path_within(const char *top, const char *path) {
    const char *rest = kz_starts_with(path, top) ? path + strlen(top) : NULL;
    return rest && (*rest == '/' || !*rest) ? rest + (*rest == '/') : NULL;
}

/* ---- Asking git ---- */

static kz_status ask_path(const char *folder, const char *question, kz_path *path) {
    char *answer;
    KZ_TRY(KZ_GIT(folder, &answer, "rev-parse", question));
    snprintf(path->text, sizeof path->text, "%s", answer);
    free(answer);
    return KZ_OK;
}

static kz_path nearest_folder(const char *file) {
    kz_path folder = kz_folder_of(resolve(file).text);
    while (strlen(folder.text) > 1 && access(folder.text, F_OK) != 0)
        folder = kz_folder_of(folder.text);
    return folder;
}

kz_status kz_find_repository(const kz_words *files, kz_path *top) {
    kz_path here = {""}, holder, parent;
    kz_status status = ask_path(".", "--show-toplevel", &here);
    *top = files->count ? (kz_path){""} : here;
    for (int i = 0; i < files->count; i++) {
        status = ask_path(nearest_folder(files->words[i]).text, "--show-toplevel", &holder);
        if (status != KZ_OK)
            continue;
        if (ask_path(holder.text, "--show-superproject-working-tree", &parent) == KZ_OK &&
            here.text[0] && strcmp(parent.text, here.text) == 0)
            holder = here;
        if (!top->text[0] || strcmp(holder.text, here.text) == 0)
            *top = holder;
    }
    if (top->text[0])
        return KZ_OK;
    return kz_fail(status == KZ_FAILED ? KZ_BAD_INPUT : KZ_ENVIRONMENT,
                   "found no git repository that holds %s: %s",
                   files->count ? files->words[0] : "this folder", kz_message());
}

kz_status kz_name_commit(const char *top, const char *revision, kz_named_commit *commit) {
    char *id, *title = NULL;
    kz_status status = kz_resolve_commit(top, revision, &id);
    if (status == KZ_OK)
        status = KZ_GIT(top, &title, "log", "-1", "--no-show-signature", "--encoding=UTF-8",
                        "--format=%<(100,trunc)%s", id, "--");
    if (status == KZ_OK) {
        snprintf(commit->id, sizeof commit->id, "%s", id);
        size_t length = strlen(title);
        while (length > 0 && title[length - 1] == ' ')
            title[--length] = '\0';
        for (char *at = title; *at; at++)
            *at = (char)((unsigned char)*at < ' ' ? ' ' : *at);
        snprintf(commit->title, sizeof commit->title, "%.10s (%s)", id, title);
    }
    free(id);
    free(title);
    if (status == KZ_FAILED)
        return kz_fail(KZ_BAD_INPUT, "'%.200s' is no commit of %s", revision, top);
    return status;
}

bool kz_is_tracked(const char *top, const char *relative) {
    char *listed;
    if (KZ_GIT(top, &listed, "--literal-pathspecs", "ls-files", "--", *relative ? relative : ".") !=
        KZ_OK)
        return false;
    bool tracked = *listed;
    free(listed);
    return tracked;
}

/* ---- Trees ---- */

/* Runs git on one of our trees, whatever the user's settings would add to that. */
#define IN_TREE(folder, output, ...)                                                               \
    KZ_GIT(folder, output, "--git-dir=.git", "--work-tree=.", "-c", "core.hooksPath=/dev/null",    \
           "-c", "core.fsmonitor=false", "-c", "core.sparseCheckout=false", __VA_ARGS__)

/* The folder becomes a linked worktree, as gitrepository-layout(5) describes one, with its own HEAD
 * and index. `git worktree add` would also list it in the repository, for good if we are killed; a
 * clone would lack the remote, the filters, and the missing objects of a partial clone. */
static kz_status link_tree(const char *top, const char *commit, const char *folder) {
    kz_path own = kz_join(folder, ".git"), common;
    KZ_TRY(ask_path(top, "--git-common-dir", &common));
    if (common.text[0] != '/')
        common = kz_join(top, common.text);
    KZ_TRY(kz_make_folders(kz_join(own.text, "reftable").text));
    KZ_TRY(kz_write_file(kz_join(own.text, "commondir").text, common.text));
    KZ_TRY(kz_write_file(kz_join(own.text, "HEAD").text, commit));
    KZ_TRY(IN_TREE(folder, NULL, "update-ref", "--no-deref", "HEAD", commit));
    return IN_TREE(folder, NULL, "read-tree", "-u", "--reset", "--no-recurse-submodules", commit);
}

/* The files need not use a submodule, so one that cannot be had is no error. */
static void add_submodule(const char *top, const char *folder, const char *path,
                          const kz_listener *listener) {
    char *commit;
    kz_path theirs = kz_join(top, path), name = {""};
    kz_append(name.text, sizeof name.text, "HEAD:%s", path);
    if (access(kz_join(theirs.text, ".git").text, F_OK) != 0 ||
        IN_TREE(folder, &commit, "rev-parse", "--verify", name.text) != KZ_OK)
        return;
    if (kz_check_out(theirs.text, commit, kz_join(folder, path).text, listener) != KZ_OK)
        kz_tell(listener, "the submodule %s is left out: %s", path, kz_message());
    free(commit);
}

kz_status kz_check_out(const char *top, const char *commit, const char *folder,
                       const kz_listener *listener) {
    if (link_tree(top, commit, folder) != KZ_OK)
        return kz_fail(KZ_ENVIRONMENT, "cannot check out %s: %s", commit, kz_message());
    char *lines;
    if (access(kz_join(folder, ".gitmodules").text, F_OK) != 0 ||
        IN_TREE(folder, &lines, "config", "--file", ".gitmodules", "--get-regexp",
                "^submodule\\..*\\.path$") != KZ_OK)
        return KZ_OK;
    for (char *rest = lines; rest;) {
        const char *key_end = strstr(strsep(&rest, "\n"), ".path ");
        const char *path = key_end ? key_end + strlen(".path ") : "";
        if (*path && !strstr(kz_join(path, "").text, "../"))
            add_submodule(top, folder, path, listener);
    }
    free(lines);
    return KZ_OK;
}
