/* What the readers share, apart from rows. */
#include "exchange/readers.h"

#include <string.h>

static kz_status keep_column(void *closure, sqlite3_stmt *row) {
    kz_columns *columns = closure;
    if (columns->count == KZ_MAX_COLUMNS)
        return kz_fail(KZ_ENVIRONMENT, "the schema has more than %d columns", KZ_MAX_COLUMNS);
    const char *type = kz_column_text(row, 1);
    columns->names[columns->count] = kz_format("%s", kz_column_text(row, 0));
    columns->fields[columns->count] = (kz_field){columns->names[columns->count].text, false,
                                                 !strcmp(type, "INTEGER") ? SQLITE_INTEGER
                                                 : !strcmp(type, "REAL")  ? SQLITE_FLOAT
                                                                          : SQLITE_TEXT};
    columns->count++;
    return KZ_OK;
}

kz_status kz_read_columns(const kz_database *db, const char *table, kz_columns *columns) {
    kz_field name = kz_text_field("", table);
    columns->count = 0;
    return kz_query_rows(db, "SELECT name, type FROM pragma_table_info(?1) WHERE name != 'id'",
                         &name, 1, keep_column, columns);
}

kz_field *kz_find_column(kz_columns *columns, const char *name) {
    for (int i = 0; i < columns->count; i++)
        if (columns->names[i].text[0] == name[0] && strcmp(columns->names[i].text, name) == 0)
            return &columns->fields[i];
    return NULL;
}

static kz_status require_kind(const kz_json_member *value, kz_json_kind kind) {
    if (!value || value->kind == KZ_JSON_NULL || value->kind == kind)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "member '%.60s' is not a JSON %s", value->key,
                   kind == KZ_JSON_OBJECT ? "object" : "array");
}

kz_status kz_read_object(kz_importer *importer, kz_json object, kz_members *members) {
    kz_status status = kz_read_json(&object, members);
    importer->place = object.at;
    return status;
}

kz_status kz_descend(kz_importer *importer, const kz_json_member *value, kz_members *members) {
    KZ_TRY(require_kind(value, KZ_JSON_OBJECT));
    return value && value->text ? kz_read_object(importer, value->source, members) : KZ_OK;
}

bool kz_is_empty_array(const kz_json_member *value) {
    return value->kind == KZ_JSON_NULL ||
           (value->kind == KZ_JSON_ARRAY && *kz_skip_json_spaces(value->source.at + 1) == ']');
}

typedef struct {
    kz_importer *importer;
    const char *name;
    kz_status (*visit)(void *closure, const kz_members *object);
    void *closure;
} array_visit;

static kz_status visit_element(void *closure, const kz_json_member *element) {
    const array_visit *v = closure;
    v->importer->place = element->source.at;
    if (element->kind != KZ_JSON_OBJECT)
        return kz_fail(KZ_BAD_INPUT, "an element of '%.60s' is not a JSON object", v->name);
    kz_members object = {0};
    kz_status status = kz_read_object(v->importer, element->source, &object);
    if (status == KZ_OK)
        status = v->visit(v->closure, &object);
    kz_free_members(&object);
    return status;
}

kz_status kz_visit_objects(kz_importer *importer, const kz_json_member *array,
                           kz_status (*visit)(void *closure, const kz_members *object),
                           void *closure) {
    KZ_TRY(require_kind(array, KZ_JSON_ARRAY));
    if (!array || !array->text)
        return KZ_OK;
    const char *place = importer->place;
    kz_json elements = array->source;
    KZ_TRY(kz_visit_json(&elements, visit_element,
                         &(array_visit){importer, array->key, visit, closure}));
    importer->place = place;
    return KZ_OK;
}
