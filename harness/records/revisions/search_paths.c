/* Where the compilers and Python look for headers and modules. A path that leads into the user's
 * checkout would give every revision the working tree's files, and so hide what changed. */
#include "revisions/checkout.h"

#include <stdlib.h>
#include <unistd.h>

/* The first line keeps the current folder's modules from standing in for Python's own. */
static const char python_folders_script[] =
    "import sys; sys.path = [path for path in sys.path if path]\n"
    "import importlib.metadata, json, urllib.parse\n"
    "print(*sys.path, sep='\\n')\n"
    "for package in importlib.metadata.distributions():\n"
    "    origin = json.loads(package.read_text('direct_url.json') or '{}')\n"
    "    if origin.get('dir_info', {}).get('editable'):\n"
    "        print(urllib.parse.unquote(urllib.parse.urlparse(origin['url']).path))\n";

void kz_find_python_folders(kz_words *folders) {
    const char *python = kz_variable("KZOO_PYTHON", "python3");
    char *lines;
    if (kz_run_command(KZ_WORDS(python, "-B", "-c", python_folders_script), &lines, NULL) != KZ_OK)
        return;
    for (char *rest = lines; rest;) {
        const char *line = strsep(&rest, "\n");
        if (line[0] == '/')
            kz_add_word(folders, "%s", line);
    }
    free(lines);
}

typedef struct {
    const char *top, *tree;
} move;

/* Empty if the path stays as it is. */
static kz_path moved(move m, const char *path) {
    kz_path located = kz_locate(path);
    if (!kz_path_within(m.top, located.text) && !realpath(path, located.text))
        return (kz_path){""};
    const char *relative = kz_path_within(m.top, located.text);
    if (!relative)
        return (kz_path){""};
    kz_path there = kz_join(m.tree, relative);
    return access(there.text, F_OK) == 0 || kz_is_tracked(m.top, relative) ? there : (kz_path){""};
}

/* The folder above the repository finds its files as NAME/..., and other things besides. So it
 * stays, and the folder above the tree goes before it. */
static bool is_just_above(move m, const char *path) {
    return strcmp(kz_locate(path).text, kz_folder_of(m.top).text) == 0;
}

static void add_setting(kz_words *settings, const char *name, const kz_words *parts,
                        const char *separator) {
    kz_words steps = {0};
    const char *text = kz_add_word(&steps, "%s=", name);
    for (int i = 0; i < parts->count; i++)
        text = kz_add_word(&steps, "%s%s%s", text, i ? separator : "", parts->words[i]);
    kz_add_word(settings, "%s", text);
    kz_free_words(&steps);
}

/* Folders between colons, where an empty one is the current folder. Those of `more` are added if
 * they move. */
static void redirect_list(move m, const char *name, const kz_words *more, kz_words *settings) {
    kz_words parts = {0};
    bool changed = false;
    for (const char *at = kz_variable(name, NULL); at;) {
        const char *end = strchrnul(at, ':');
        kz_path path = {""};
        kz_append(path.text, sizeof path.text, "%.*s", (int)(end - at), at);
        kz_path there = moved(m, path.text);
        bool is_above = is_just_above(m, path.text);
        changed |= there.text[0] || is_above;
        if (is_above)
            kz_add_word(&parts, "%s", kz_folder_of(m.tree).text);
        kz_add_word(&parts, "%s", there.text[0] ? there.text : path.text);
        at = *end ? end + 1 : NULL;
    }
    for (int i = 0; i < more->count; i++) {
        kz_path there = moved(m, more->words[i]);
        if (there.text[0] && !kz_has_word(&parts, there.text)) {
            kz_add_word(&parts, "%s", there.text);
            changed = true;
        }
    }
    if (changed)
        add_setting(settings, name, &parts, ":");
    kz_free_words(&parts);
}

/* Where a compiler's word may have a path; -1 if it has none. */
static int path_offset(const char *word) {
    static const char *const starts[] = {
        "-I",         "-L",       "-isystem=", "-isystem",   "-iquote",         "-idirafter",
        "-include=",  "-include", "-imacros",  "--include=", "--include-path=", "--pre-include=",
        "-Wl,-rpath,"};
    for (int i = 0; i < KZ_COUNT(starts); i++)
        if (kz_starts_with(word, starts[i]))
            return word[strlen(starts[i])] ? (int)strlen(starts[i]) : -1;
    return word[0] && word[0] != '-' ? 0 : -1;
}

static void redirect_flags(move m, const char *name, kz_words *settings) {
    kz_words flags = {0}, parts = {0};
    kz_add_variable(&flags, name, "");
    bool changed = false;
    for (int i = 0; i < flags.count; i++) {
        const char *word = flags.words[i];
        int offset = path_offset(word);
        kz_path there = offset < 0 ? (kz_path){""} : moved(m, word + offset);
        changed |= there.text[0] != '\0';
        const char *quote = strchr(there.text[0] ? there.text : word, '\'') ? "\"" : "'";
        if (kz_starts_with(word, "-I") && (word[2] || i + 1 < flags.count) &&
            is_just_above(m, word[2] ? word + 2 : flags.words[i + 1])) {
            kz_add_word(&parts, "\"-I%s\"", kz_folder_of(m.tree).text);
            changed = true;
        }
        kz_add_word(&parts, "%s%.*s%s%s", quote, there.text[0] ? offset : (int)strlen(word), word,
                    there.text, quote);
    }
    if (changed)
        add_setting(settings, name, &parts, " ");
    kz_free_words(&flags);
    kz_free_words(&parts);
}

void kz_redirect_search_paths(const char *top, const char *tree, const kz_words *python_folders,
                              kz_words *settings) {
    static const char *const lists[] = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                                        "LIBRARY_PATH", "LD_LIBRARY_PATH"};
    move m = {top, tree};
    for (int i = 0; i < KZ_COUNT(lists); i++)
        redirect_list(m, lists[i], &(kz_words){0}, settings);
    redirect_list(m, "PYTHONPATH", python_folders, settings);
    redirect_flags(m, "KZOO_CFLAGS", settings);
    redirect_flags(m, "KZOO_NVCCFLAGS", settings);
}
