/* Whether a checkout differs from its commit. What running kzoo leaves in it is no change, or the
 * first run would make every later one dirty. */
#include "support/revision.h"

#include "support/files.h"
#include "support/git.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

/* Each is matched against a path from the top, with a slash before it. What no kernel is made of
 * is no change even if it was committed by mistake. */
static const struct {
    const char *pattern;
    bool even_if_tracked;
} outputs[] = {{"*/results/results.db*", true},
               {"*/results/nights/*", true},
               {"*/plots/report/*", true},
               {"*/.kzoo-draft/*", true},
               {"*/__pycache__/*", true},
               {"*/kzoo-????????????????.so", true},
               {"*/kzoo-????????????????.inputs", true},
               {"*/kzoo-??????.part", true},
               {"*-wal", true},
               {"*-shm", true},
               {"*-journal", true},
               {"*.db"},
               {"*.npy"},
               {"*.jsonl"},
               {"*.csv"},
               {"*.md"},
               {"*.log"},
               {"*.out"},
               {"*.ncu-rep"}};

/* By SQLite's header, where the application's id lies at byte 68. */
static bool is_database(const char *path) {
    char header[72];
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_whole = read(file, header, sizeof header) == sizeof header;
    close(file);
    return is_whole && memcmp(header, "SQLite format 3", 16) == 0 &&
           memcmp(header + 68, "kzoo", 4) == 0;
}

/* A report lists its files, one to a line, wherever --out put it. */
static bool is_in_report(const char *path) {
    static const char list_name[] = "kzoo-files.txt";
    char *list, line[NAME_MAX + 3] = "";
    if (kz_read_file(kz_join(kz_folder_of(path).text, list_name).text, &list, NULL) != KZ_OK)
        return false;
    kz_append(line, sizeof line, "\n%s\n", kz_last_name(path));
    bool is_listed = strstr(list, line) || strcmp(kz_last_name(path), list_name) == 0;
    free(list);
    return is_listed;
}

static bool is_output(const char *top, const char *name, bool is_tracked) {
    kz_path from_top = kz_join("", name), path = kz_join(top, name);
    for (int i = 0; i < KZ_COUNT(outputs); i++)
        if ((outputs[i].even_if_tracked || !is_tracked) &&
            fnmatch(outputs[i].pattern, from_top.text, 0) == 0)
            return true;
    return is_database(path.text) || is_in_report(path.text);
}

/* A repository may be set to overlook them, as one that holds a whole home folder is. */
static bool overlooks_untracked_files(const char *top) {
    char *setting;
    KZ_GIT(top, &setting, "config", "status.showUntrackedFiles");
    bool overlooks = setting && (strcmp(setting, "no") == 0 || strcmp(setting, "false") == 0);
    free(setting);
    return overlooks;
}

kz_status kz_find_changes(const char *top, bool *has_changes) {
    const char *untracked = overlooks_untracked_files(top) ? "-uno" : "-uall";
    char *list;
    size_t size;
    KZ_TRY(kz_run_git(top,
                      KZ_WORDS("status", "--porcelain", "-z", "--no-renames",
                               "--ignore-submodules=untracked", untracked),
                      &list, &size));
    *has_changes = false;
    /* An entry is two letters, a space and a path. */
    for (const char *at = list; at + 3 < list + size && !*has_changes; at += strlen(at) + 1)
        *has_changes = !is_output(top, at + 3, at[0] != '?');
    free(list);
    return KZ_OK;
}
