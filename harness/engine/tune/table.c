#include "tune/table.h"

#include "cases/adapter.h"
#include "support/command.h"
#include "support/files.h"
#include "support/listener.h"
#include "verify/guarded.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

kz_status kz_stand_in_arguments(const kz_case *c, void *args) {
    kz_layout layout;
    KZ_TRY(kz_case_layout(c, &layout));
    kz_buffers buffers = kz_stand_in_buffers(&layout, (kz_positioning){KZ_GUARDED});
    memset(args, 0, KZ_MAX_ARGS_SIZE);
    kz_adapter_of(c->op).bind(c, &buffers, args);
    return KZ_OK;
}

/* What the winners say of one key. Several cases may share it, if they differ in their data. */
typedef struct {
    char start[256]; /* of its line: the model, the op and the key */
    const kz_winner *best;
    const kz_winner *winners; /* of that case */
    int count;
} entry;

typedef KZ_LIST(entry) entry_list;

static bool is_for_library(const kz_winner *w) {
    return !w->lapsed && w->default_variant && kz_library_hash(w->registered->variant) &&
           kz_library_hash(w->default_variant->variant) && kz_key_of(w->c.op->name) &&
           kz_integer(&w->c, "offset") == 0;
}

static const char *latest_of(const entry *e) {
    const char *latest = "";
    for (const kz_winner *w = e->winners; w < e->winners + e->count; w++)
        latest = strcmp(w->tuned_at.text, latest) > 0 ? w->tuned_at.text : latest;
    return latest;
}

static kz_status add_entry(entry_list *entries, const kz_winner *winners, int count) {
    _Alignas(max_align_t) unsigned char args[KZ_MAX_ARGS_SIZE];
    const char *op = winners->c.op->name;
    entry e = {"", kz_best_winner(winners, count), winners, count};
    if (kz_stand_in_arguments(&winners->c, args) != KZ_OK)
        return KZ_OK; /* the op no longer takes this case */
    kz_append(e.start, sizeof e.start, "%s\t%s\t%016" PRIx64 "\t", winners->device.text, op,
              kz_key_of(op)->of(args));
    for (int i = 0; i < entries->count; i++)
        if (strcmp(entries->items[i].start, e.start) == 0) {
            if (strcmp(latest_of(&e), latest_of(&entries->items[i])) > 0)
                entries->items[i] = e;
            return KZ_OK;
        }
    return KZ_ADD(entries, e);
}

static kz_status list_entries(const kz_winners *winners, kz_winners *own, entry_list *entries) {
    for (int i = 0; i < winners->count; i++)
        if (is_for_library(&winners->items[i]))
            KZ_TRY(KZ_ADD(own, winners->items[i]));
    for (int i = 0; i < own->count; i += kz_count_of_case(own, i))
        KZ_TRY(add_entry(entries, &own->items[i], kz_count_of_case(own, i)));
    return KZ_OK;
}

/* By a new choice for its key, or by a later tuning in which its variant did not win. */
static bool is_superseded(const char *line, const entry_list *entries) {
    for (int i = 0; i < entries->count; i++) {
        const entry *e = &entries->items[i];
        if (!kz_starts_with(line, e->start))
            continue;
        for (const kz_winner *w = e->winners; w < e->winners + e->count; w++)
            if (e->best || kz_starts_with(line + strlen(e->start),
                                          kz_format("%s\t", w->registered->variant->name).text))
                return true;
    }
    return false;
}

/* The fields of a line from its variant to its knobs, with a tab after each. */
static void describe_setting(const kz_variant *variant, const int64_t *knobs, char *text,
                             size_t size) {
    kz_append(text, size, "%s\t%s\t", variant->name, kz_library_hash(variant));
    for (int k = 0; k < kz_knob_count(variant); k++)
        kz_append(text, size, "%s%" PRId64, k ? "," : "", knobs[k]);
    kz_append(text, size, "\t");
}

static void print_choice(FILE *out, const entry *e) {
    const kz_variant *replaced = e->best->default_variant->variant;
    char setting[KZ_CASE_TEXT_SIZE] = "", axes[KZ_CASE_TEXT_SIZE] = "";
    describe_setting(e->best->registered->variant, e->best->knobs, setting, sizeof setting);
    kz_append_axes(&e->best->c, UINT32_MAX, axes, sizeof axes);
    fprintf(out, "%s%s%s\t%s\t%s\n", e->start, setting, replaced->name, kz_library_hash(replaced),
            axes);
}

/* What becomes of a table: it gains the entries, and loses a wrong setting if `wrong_of` is set. */
typedef struct {
    entry_list entries;
    char wrong_of[256], wrong[KZ_CASE_TEXT_SIZE]; /* a line's fields before and after its key */
} change;

static bool is_struck(const char *line, const change *c) {
    if (!c->wrong_of[0] || !kz_starts_with(line, c->wrong_of))
        return false;
    const char *after_key = strchr(line + strlen(c->wrong_of), '\t');
    return after_key && kz_starts_with(after_key + 1, c->wrong);
}

/* ---- Files ---- */

static bool has_content(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && facts.st_size > 0;
}

/* A slip in a file's name must not cost the user that file. */
static kz_status spare_other_files(const char *path, bool is_named) {
    struct stat facts;
    char start[64] = "";
    if (stat(path, &facts) != 0)
        return KZ_OK;
    if (!S_ISREG(facts.st_mode))
        return kz_fail(KZ_ENVIRONMENT, "cannot write %s: it is not a plain file", path);
    FILE *file = fopen(path, "re");
    if (!file)
        return kz_fail(KZ_ENVIRONMENT, "cannot read %s: %s", path, strerror(errno));
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    if (is_named && size > 0 &&
        !memmem(start, size, KZ_TABLE_HEADING, strlen(KZ_TABLE_HEADING) - 1))
        return kz_fail(KZ_BAD_INPUT, "%s is not a tuning table, so it is left as it is", path);
    return KZ_OK;
}

/* Where a link leads, so that it stays a link. */
static kz_path target_of(const char *path) {
    kz_path target;
    if (!realpath(path, target.text))
        snprintf(target.text, sizeof target.text, "%s", path);
    return target;
}

/* A program that starts meanwhile reads the old file or the new one. */
static kz_status replace_file(const char *path, const char *text) {
    kz_path target = target_of(path), draft = {""};
    struct stat old;
    kz_append(draft.text, sizeof draft.text, "%s.%d", target.text, (int)getpid());
    if (kz_write_file(draft.text, text) == KZ_OK &&
        (stat(path, &old) != 0 || chmod(draft.text, old.st_mode & 0777) == 0 || errno == EPERM) &&
        rename(draft.text, target.text) == 0)
        return KZ_OK;
    kz_set_message("cannot write %s: %s", path, strerror(errno));
    unlink(draft.text);
    return KZ_ENVIRONMENT;
}

/* It cuts up the old lines, which may be NULL. With nothing to change, it leaves the file alone. */
static kz_status write_change(const change *c, char *old, const char *path) {
    const entry_list *entries = &c->entries;
    bool changes = entries->count > 0;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return kz_out_of_memory();
    fputs(KZ_TABLE_HEADING, out);
    for (int i = 0; i < entries->count; i++)
        if (entries->items[i].best)
            print_choice(out, &entries->items[i]);
    while (old) {
        const char *line = strsep(&old, "\n");
        if (is_struck(line, c))
            changes = true;
        else if (*line && !is_superseded(line, entries))
            fprintf(out, "%s\n", line);
    }
    if (fflush(out) == 0)
        fprintf(out, "end\t%016" PRIx64, kz_checksum(text, size));
    kz_status status = fclose(out) == 0 ? KZ_OK : kz_out_of_memory();
    if (status == KZ_OK && size >= KZ_LARGEST_TABLE)
        status = kz_fail(KZ_ENVIRONMENT, "%s would be over %d bytes", path, KZ_LARGEST_TABLE);
    if (status == KZ_OK && changes)
        status = replace_file(path, text);
    free(text);
    return status;
}

kz_status kz_write_table(const kz_winners *winners, const char *path, int *choices) {
    kz_winners own = {0};
    change c = {0};
    KZ_TRY(spare_other_files(path, true));
    kz_status status = list_entries(winners, &own, &c.entries);
    *choices = 0;
    for (int i = 0; i < c.entries.count; i++)
        *choices += c.entries.items[i].best != NULL;
    if (status == KZ_OK)
        status = *choices > 0
                     ? write_change(&c, NULL, path)
                     : kz_fail(KZ_ENVIRONMENT,
                               "%s is not written, since libkzoo's variants have no winners", path);
    free(c.entries.items);
    free(own.items);
    return status;
}

/* ---- The user's table ---- */

/* Tuners of several cards may share the file. Where a folder cannot be locked, the last one wins.
 */
static kz_status update(const change *c, const char *path) {
    int lock = open(kz_folder_of(target_of(path).text).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    char *old = kz_read_choices(path);
    kz_status status = write_change(c, old, path);
    free(old);
    if (lock >= 0)
        close(lock);
    return status;
}

static bool is_damaged(const char *path) {
    char *choices = kz_read_choices(path);
    bool is_read = choices != NULL;
    free(choices);
    return !is_read && has_content(path);
}

static kz_status add_to_table(const change *c, const char *path, const kz_listener *listener) {
    KZ_TRY(spare_other_files(path, *kz_variable("KZOO_TUNED", "")));
    KZ_TRY(kz_make_folders(kz_folder_of(path).text));
    bool was_damaged = is_damaged(path);
    KZ_TRY(update(c, path));
    kz_tell(listener, "libkzoo's tuning table is %s%s", path,
            was_damaged ? ". It was damaged, and now has only these winners" : "");
    return KZ_OK;
}

kz_status kz_update_table(const kz_winners *winners, const kz_listener *listener) {
    char path[KZ_TABLE_PATH_SIZE];
    kz_winners own = {0};
    change c = {0};
    kz_status status = list_entries(winners, &own, &c.entries);
    if (status == KZ_OK && c.entries.count > 0 && kz_find_table(path))
        status = add_to_table(&c, path, listener);
    free(c.entries.items);
    free(own.items);
    return status;
}

void kz_strike_from_table(const kz_subject *subject, const int64_t *knobs,
                          const kz_listener *listener) {
    const kz_variant *variant = subject->registered->variant;
    char path[KZ_TABLE_PATH_SIZE];
    change c = {0};
    if (!kz_library_hash(variant) || !kz_find_table(path))
        return;
    kz_append(c.wrong_of, sizeof c.wrong_of, "%s\t%s\t", subject->device, variant->op);
    describe_setting(variant, knobs, c.wrong, sizeof c.wrong);
    if (update(&c, path) != KZ_OK)
        kz_tell(listener, "libkzoo still uses a wrong setting of %s/%s: %s", variant->op,
                variant->name, kz_message());
}

void kz_tell_of_damage(const kz_listener *listener) {
    char path[KZ_TABLE_PATH_SIZE];
    if (kz_find_table(path) && is_damaged(path))
        kz_tell(listener, "libkzoo ignores %s, which is damaged, edited or unreadable", path);
}
