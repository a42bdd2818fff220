/* Reads tuning tables, and finds a call's choice in them. Nothing here fails: a file that is
 * damaged anywhere is left out whole, and so is a line that does not fit this build. */
#include <kzoo/tuned.h>

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MODEL, OP, KEY, VARIANT, HASH, KNOBS, REPLACES, REPLACED_HASH, FIELDS };

/* FNV-1a. */
uint64_t kz_checksum(const char *text, size_t length) {
    uint64_t hash = 0xCBF29CE484222325;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 0x100000001B3;
    return hash;
}

uint64_t kz_hash_key(const char *op, const int64_t *fields, int count) {
    uint64_t hash = kz_checksum(op, strlen(op));
    for (int i = 0; i < count; i++) {
        hash = (hash ^ (uint64_t)fields[i]) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
    }
    return hash;
}

const kz_op_key *kz_key_of(const char *op) {
    const kz_op_key *const *key = kz_library_keys;
    while (*key && strcmp((*key)->op, op) != 0)
        key++;
    return *key;
}

const char *kz_library_hash(const kz_variant *variant) {
    const kz_source *source = kz_library_sources;
    while (source->variant && source->variant != variant)
        source++;
    return source->hash;
}

/* ---- Files ---- */

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

bool kz_find_table(char path[KZ_TABLE_PATH_SIZE]) {
    static const char *const places[][2] = {{"KZOO_TUNED", ""},
                                            {"KZOO_CACHE", "/tuned.txt"},
                                            {"XDG_CACHE_HOME", "/kzoo/tuned.txt"},
                                            {"HOME", "/.cache/kzoo/tuned.txt"}};
    for (int i = 0; i < KZ_COUNT(places); i++) {
        const char *start = variable(places[i][0]);
        if (start)
            return snprintf(path, KZ_TABLE_PATH_SIZE, "%s%s", start, places[i][1]) <
                       KZ_TABLE_PATH_SIZE &&
                   strcmp(path, "none") != 0;
    }
    return false;
}

/* Undoes what an editor or git may have done: a byte-order mark, returns, and blank space at the
 * end. The text has room for one more byte. */
static size_t tidy(char *text, size_t size) {
    size_t kept = 0;
    for (size_t i = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; i < size; i++)
        if (text[i] != '\r')
            text[kept++] = text[i];
    while (kept > 0 && isspace((unsigned char)text[kept - 1]))
        kept--;
    text[kept] = '\n';
    return kept + 1;
}

static char *choices_in(const char *text, size_t size) {
    char end[sizeof "end\t0123456789abcdef\n"];
    size_t head = strlen(KZ_TABLE_HEADING), tail = sizeof end - 1;
    if (size < head + tail || memcmp(text, KZ_TABLE_HEADING, head) != 0)
        return NULL;
    snprintf(end, sizeof end, "end\t%016" PRIx64 "\n", kz_checksum(text, size - tail));
    return memcmp(text + size - tail, end, tail) == 0 ? strndup(text + head, size - head - tail)
                                                      : NULL;
}

char *kz_read_choices(const char *path) {
    struct stat facts;
    char *text = NULL, *choices = NULL;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not hold a call up */
    if (file < 0)
        return NULL;
    if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size <= KZ_LARGEST_TABLE)
        text = malloc((size_t)facts.st_size + 1);
    if (text && read(file, text, (size_t)facts.st_size) == facts.st_size)
        choices = choices_in(text, tidy(text, (size_t)facts.st_size));
    free(text);
    close(file);
    return choices;
}

/* ---- Lines ---- */

static const kz_variant *find_variant(const char *op, const char *name, const char *hash) {
    for (const kz_source *source = kz_library_sources; source->variant; source++)
        if (strcmp(source->hash, hash) == 0 && strcmp(source->variant->op, op) == 0 &&
            strcmp(source->variant->name, name) == 0)
            return source->variant;
    return NULL;
}

static bool read_knobs(const char *text, kz_tuned *choice) {
    for (int k = 0; k < kz_knob_count(choice->variant); k++) {
        char *end;
        if (k > 0 && *text++ != ',')
            return false;
        choice->knobs[k] = strtoll(text, &end, 10);
        if (end == text || !kz_knob_allows(&choice->variant->knobs[k], choice->knobs[k]))
            return false;
        text = end;
    }
    return *text == '\0';
}

static bool read_choice(char *line, kz_tuned *choice) {
    const char *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++) {
        fields[i] = strsep(&line, "\t");
        if (!line)
            return false;
    }
    *choice =
        (kz_tuned){.key = strtoull(fields[KEY], NULL, 16),
                   .variant = find_variant(fields[OP], fields[VARIANT], fields[HASH]),
                   .replaces = find_variant(fields[OP], fields[REPLACES], fields[REPLACED_HASH])};
    snprintf(choice->model, sizeof choice->model, "%s", fields[MODEL]);
    return choice->variant && choice->replaces && read_knobs(fields[KNOBS], choice);
}

/* Frees the lines, which may be NULL. */
static void add_choices(kz_table *table, char *lines) {
    size_t room = (size_t)table->count + 1;
    for (const char *at = lines; at && *at; at++)
        room += *at == '\n';
    kz_tuned *grown = lines ? realloc(table->choices, room * sizeof *grown) : NULL;
    if (grown)
        table->choices = grown;
    for (char *rest = lines; grown && rest;)
        if (read_choice(strsep(&rest, "\n"), &grown[table->count])) {
            grown[table->count].position = table->count;
            table->count++;
        }
    free(lines);
}

static int by_key(const void *left, const void *right) {
    const kz_tuned *a = left, *b = right;
    return a->key == b->key ? a->position - b->position : a->key < b->key ? -1 : 1;
}

kz_table kz_load_table(const char *path) {
    kz_table table = {0};
    if (path)
        add_choices(&table, kz_read_choices(path));
    for (const char *const *text = kz_shipped_tables; *text && !variable("KZOO_TUNED"); text++)
        add_choices(&table, choices_in(*text, strlen(*text)));
    if (table.count > 0)
        qsort(table.choices, (size_t)table.count, sizeof *table.choices, by_key);
    return table;
}

/* The device is asked nothing unless some card has a choice for this very call. */
const kz_tuned *kz_look_up(const kz_table *table, const kz_variant *ranked, const void *args,
                           const char *model) {
    const kz_op_key *keyed = table->count > 0 ? kz_key_of(ranked->op) : NULL;
    if (!keyed)
        return NULL;
    uint64_t key = keyed->of(args);
    int low = 0;
    for (int high = table->count; low < high;) {
        int middle = low + (high - low) / 2;
        if (table->choices[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < table->count && table->choices[low].key == key; low++) {
        const kz_tuned *choice = &table->choices[low];
        if (choice->replaces != ranked)
            continue;
        model = model ? model : kz_model_of(ranked->device);
        if (strcmp(choice->model, model) == 0)
            return choice;
    }
    return NULL;
}
