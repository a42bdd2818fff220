#include "tune/table.h"

#include "cases/adapter.h"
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

static void print_choice(FILE *out, const entry *e) {
    const kz_variant *variant = e->best->registered->variant;
    const kz_variant *replaced = e->best->default_variant->variant;
    char axes[KZ_CASE_TEXT_SIZE] = "";
    kz_append_axes(&e->best->c, UINT32_MAX, axes, sizeof axes);
    fprintf(out, "%s%s\t%s\t", e->start, variant->name, kz_library_hash(variant));
    for (int k = 0; k < kz_knob_count(variant); k++)
        fprintf(out, "%s%" PRId64, k ? "," : "", e->best->knobs[k]);
    fprintf(out, "\t%s\t%s\t%s\n", replaced->name, kz_library_hash(replaced), axes);
}

/* A program that starts meanwhile reads the old file or the new one. */
static kz_status replace_file(const char *path, const char *text) {
    kz_path draft = {""};
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return kz_fail(KZ_ENVIRONMENT, "cannot write %s: it is not a plain file", path);
    kz_append(draft.text, sizeof draft.text, "%s.%d", path, (int)getpid());
    kz_status status = kz_write_file(draft.text, text);
    if (status == KZ_OK && rename(draft.text, path) != 0)
        status = kz_fail(KZ_ENVIRONMENT, "cannot write %s: %s", path, strerror(errno));
    if (status != KZ_OK)
        unlink(draft.text);
    return status;
}

/* It cuts up the old lines, which may be NULL. */
static kz_status write_entries(const entry_list *entries, char *old, const char *path) {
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
        if (*line && !is_superseded(line, entries))
            fprintf(out, "%s\n", line);
    }
    if (fflush(out) == 0)
        fprintf(out, "end\t%016" PRIx64, kz_checksum(text, size));
    kz_status status = fclose(out) == 0 ? KZ_OK : kz_out_of_memory();
    if (status == KZ_OK && size >= KZ_LARGEST_TABLE)
        status = kz_fail(KZ_ENVIRONMENT, "%s would be over %d bytes", path, KZ_LARGEST_TABLE);
    if (status == KZ_OK)
        status = replace_file(path, text);
    free(text);
    return status;
}

kz_status kz_write_table(const kz_winners *winners, const char *path, int *choices) {
    kz_winners own = {0};
    entry_list entries = {0};
    kz_status status = list_entries(winners, &own, &entries);
    *choices = 0;
    for (int i = 0; i < entries.count; i++)
        *choices += entries.items[i].best != NULL;
    if (status == KZ_OK)
        status = write_entries(&entries, NULL, path);
    free(entries.items);
    free(own.items);
    return status;
}

/* Tuners of several cards may share the file. Where a folder cannot be locked, the last one wins.
 */
static kz_status update(const entry_list *entries, const char *path) {
    kz_path folder = kz_folder_of(path);
    KZ_TRY(kz_make_folders(folder.text));
    int lock = open(folder.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    char *old = kz_read_choices(path);
    kz_status status = write_entries(entries, old, path);
    free(old);
    if (lock >= 0)
        close(lock);
    return status;
}

kz_status kz_update_table(const kz_winners *winners, const kz_listener *listener) {
    char path[KZ_TABLE_PATH_SIZE];
    kz_winners own = {0};
    entry_list entries = {0};
    kz_status status = list_entries(winners, &own, &entries);
    if (status == KZ_OK && entries.count > 0 && kz_find_table(path)) {
        status = update(&entries, path);
        if (status == KZ_OK)
            kz_tell(listener, "libkzoo's tuning table is %s", path);
    }
    free(entries.items);
    free(own.items);
    return status;
}
