/* Which runs a word on the command line stands for, as one side of a comparison. */
#include "history/pairs.h"

#include "support/git.h"

#include <sys/stat.h>

#define STARTS(column, text) "(length(" text ") >= 4 AND instr(" column ", " text ") = 1)"

/* A commit belongs to a result, since one run can hold several repositories. */
#define COMMITS                                                                                    \
    "(SELECT run, label, coalesce(revision.commit_id, run.commit_id) AS commit_id"                 \
    " FROM result JOIN run ON run.id = run LEFT JOIN revision ON revision.id = revision)"

/* A changed tree is not its commit, so it is asked for by its -dirty. */
#define COMMIT_CONDITION                                                                           \
    "commit_id = ?1 OR (NOT EXISTS (SELECT 1 FROM " COMMITS " WHERE commit_id = ?1)"               \
    " AND " KZ_IS_DIRTY_SQL " = (?1 GLOB '*-dirty')"                                               \
    " AND " STARTS("commit_id", "replace(?1, '-dirty', '')") ")"

/* A word must select one value of the kind's column. */
static const struct {
    const char *name, *table, *column, *condition;
} kinds[] = {{"file", NULL, NULL, "?1 = ?1"},
             {"run", "run", "uuid", "uuid = ?1 OR " STARTS("uuid", "?1")},
             {"commit", COMMITS, "commit_id", COMMIT_CONDITION},
             {"label", "run", "label", "label = ?1"},
             {"device", "run", "device", "names_device(?1, device, coalesce(device_uuid, ''))"}};

enum { FILE_KIND, COMMIT_KIND = 2, ANY_KIND = -1 };

static void names_device(sqlite3_context *context, int count, sqlite3_value **values) {
    const char *texts[3];
    for (int i = 0; i < KZ_COUNT(texts); i++) {
        texts[i] = (const char *)sqlite3_value_text(values[i]);
        texts[i] = texts[i] ? texts[i] : "";
    }
    sqlite3_result_int(context, kz_names_device(texts[0], texts[1], texts[2]));
}

kz_status kz_query_side(const kz_side *side, const char *format, kz_row_visitor visit,
                        void *closure) {
    char condition[1024] = "";
    kz_append(condition, sizeof condition, "(%s) AND (?2 IS NULL OR label = ?2)", side->condition);
    char *sql = sqlite3_mprintf(format, condition);
    if (!sql)
        return kz_out_of_memory();
    const kz_field fields[] = {kz_text_value(side->commit[0] ? side->commit : side->name),
                               kz_text_value(side->label)};
    kz_status status = kz_query_rows(&side->db, sql, fields, KZ_COUNT(fields), visit, closure);
    sqlite3_free(sql);
    return status;
}

typedef struct {
    const char *kind;
    char list[1024], last[sizeof((kz_side){0}.commit)];
    int count;
} meanings;

static kz_status add_meaning(void *closure, sqlite3_stmt *row) {
    meanings *m = closure;
    kz_append(m->list, sizeof m->list, "%s'%s:%s'", m->count++ ? ", " : "", m->kind,
              kz_column_text(row, 0));
    snprintf(m->last, sizeof m->last, "%s", kz_column_text(row, 0));
    return KZ_OK;
}

/* A name such as HEAD~3 or a tag. A run may have stored only the start of its commit's id. */
static kz_status ask_git(kz_side *side, meanings *m) {
    char *id;
    if (kz_resolve_commit(".", side->name, &id) != KZ_OK)
        return KZ_OK;
    snprintf(side->commit, sizeof side->commit, "%s", id);
    free(id);
    side->kind = m->kind = kinds[COMMIT_KIND].name;
    side->condition = STARTS("?1", "commit_id");
    KZ_TRY(kz_query_side(
        side, "SELECT commit_id FROM " COMMITS " WHERE %s ORDER BY length(commit_id) DESC LIMIT 1",
        add_meaning, m));
    if (m->count > 0)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "'%.200s' is the commit %.10s, which has no results in %s%s%s",
                   side->name, side->commit, side->db.path, side->label ? " under the label " : "",
                   side->label ? side->label : "");
}

static kz_status look_up(kz_side *side, int kind) {
    if (sqlite3_create_function(side->db.sql, "names_device", 3, SQLITE_UTF8, NULL, names_device,
                                NULL, NULL) != SQLITE_OK)
        return kz_database_error(&side->db);
    meanings m = {0};
    int found = ANY_KIND;
    for (int k = FILE_KIND + 1; k < KZ_COUNT(kinds); k++) {
        if (kind != ANY_KIND && kind != k)
            continue;
        kz_side candidate = *side;
        candidate.kind = m.kind = kinds[k].name;
        candidate.condition = kinds[k].condition;
        int before = m.count;
        char sql[512] = "";
        kz_append(sql, sizeof sql, "SELECT DISTINCT %s FROM %s WHERE %%s LIMIT 4", kinds[k].column,
                  kinds[k].table);
        KZ_TRY(kz_query_side(&candidate, sql, add_meaning, &m));
        if (m.count > before) {
            *side = candidate;
            found = k;
        }
    }
    if (m.count == 0 && (kind == ANY_KIND || kind == COMMIT_KIND)) {
        KZ_TRY(ask_git(side, &m));
        found = COMMIT_KIND;
    }
    if (m.count > 1)
        return kz_fail(KZ_BAD_INPUT, "'%.200s' is ambiguous; write one of %s", side->name, m.list);
    if (m.count == 0)
        return kz_fail(
            KZ_BAD_INPUT, "'%.200s' is no %s in %s%s%s", side->name,
            kind == ANY_KIND ? "file, and no run, commit, label or device" : kinds[kind].name,
            side->db.path, side->label ? " under the label " : "", side->label ? side->label : "");
    if (found == COMMIT_KIND) {
        memcpy(side->commit, m.last, sizeof side->commit);
        side->condition = "id IN (SELECT run FROM " COMMITS " WHERE commit_id = ?1)";
    }
    return KZ_OK;
}

static bool is_file(const char *word) {
    struct stat file;
    const char *dot = strrchr(word, '.');
    return (stat(word, &file) == 0 && S_ISREG(file.st_mode)) || (dot && strcmp(dot, ".db") == 0);
}

kz_status kz_open_side(kz_side *side, const char *word, const char *path, const char *label) {
    *side = (kz_side){.kind = kinds[FILE_KIND].name,
                      .name = word,
                      .condition = kinds[FILE_KIND].condition,
                      .label = label};
    int kind = is_file(word) ? FILE_KIND : ANY_KIND;
    for (int k = 0; k < KZ_COUNT(kinds); k++) {
        size_t length = strlen(kinds[k].name);
        if (strncmp(word, kinds[k].name, length) == 0 && word[length] == ':') {
            kind = k;
            side->name = word + length + 1;
        }
    }
    if (kind == FILE_KIND)
        return kz_open_database(&side->db, side->name, KZ_TO_COPY);
    kz_status status = kz_open_database(&side->db, path, KZ_TO_COPY);
    if (status != KZ_OK)
        return kz_fail(status, "'%.200s' is no file, so it was sought in %s", word, kz_message());
    return look_up(side, kind);
}
