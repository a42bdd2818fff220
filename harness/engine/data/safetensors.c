/* The safetensors format: eight bytes of length, and a JSON object that gives each tensor's
 * "dtype", "shape" and "data_offsets", which count from the object's end. */
#include "data/array.h"
#include "store/database.h"
#include "support/speller.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, LONGEST_HEADER = 100000000 /* the format's own limit */ };

typedef struct {
    kz_database db;
    kz_array *array;
    const char *tensor;
    kz_speller speller;
    int matches;
    int64_t begin, end; /* of the tensor */
    int64_t last;       /* the end of them all */
} search;

static kz_status add_extent(void *array, sqlite3_stmt *row) {
    if (strcmp(kz_column_text(row, 0), "integer") != 0)
        return kz_fail(KZ_BAD_INPUT, "its header gives a shape that is not of whole numbers");
    return kz_add_extent(array, sqlite3_column_int64(row, 1));
}

static kz_status find_encoding(kz_array *array, const char *dtype) {
    for (const kz_encoding *e = kz_encodings; e->name; e++)
        if (strcmp(e->safetensors, dtype) == 0) {
            array->encoding = e;
            return KZ_OK;
        }
    return kz_fail(KZ_BAD_INPUT, "its dtype is '%.40s', which kzoo does not read",
                   kz_is_plain_text(dtype) ? dtype : "?");
}

static const char tensors[] =
    "SELECT key, json_extract(entry, '$.dtype'), entry,"
    " json_extract(entry, '$.data_offsets[0]'), json_extract(entry, '$.data_offsets[1]'),"
    " json_type(entry, '$.shape') = 'array' AND json_array_length(entry, '$.data_offsets') = 2"
    " AND json_type(entry, '$.data_offsets[0]') = 'integer'"
    " AND json_type(entry, '$.data_offsets[1]') = 'integer'"
    " FROM (SELECT key, CASE type WHEN 'object' THEN value END AS entry FROM json_each(?1))"
    " WHERE key <> '__metadata__'";

static kz_status visit_tensor(void *closure, sqlite3_stmt *row) {
    search *s = closure;
    const char *name = kz_column_text(row, 0);
    int64_t begin = sqlite3_column_int64(row, 3), end = sqlite3_column_int64(row, 4);
    if (!sqlite3_column_int(row, 5) || begin < 0 || end < begin)
        return kz_fail(KZ_BAD_INPUT, "its header gives '%.100s' no valid shape or data_offsets",
                       kz_is_plain_text(name) ? name : "?");
    s->last = kz_max(s->last, end);
    if (!s->tensor || strcmp(name, s->tensor) != 0)
        return KZ_OK;
    if (s->matches++ > 0)
        return kz_fail(KZ_BAD_INPUT, "its header lists the tensor twice");
    s->begin = begin;
    s->end = end;
    KZ_TRY(find_encoding(s->array, kz_column_text(row, 1)));
    kz_field entry = kz_text_field("", kz_column_text(row, 2));
    return kz_query_rows(&s->db, "SELECT type, value FROM json_each(?1, '$.shape')", &entry, 1,
                         add_extent, s->array);
}

static kz_status offer_name(void *speller, sqlite3_stmt *row) {
    if (kz_is_plain_text(kz_column_text(row, 0)))
        kz_speller_offer(speller, kz_column_text(row, 0));
    return KZ_OK;
}

static kz_status refuse_name(search *s, const kz_field *header) {
    s->speller.typed = s->tensor ? s->tensor : "";
    KZ_TRY(kz_query_rows(&s->db, tensors, header, 1, offer_name, &s->speller));
    if (s->speller.count == 0)
        return kz_fail(KZ_BAD_INPUT, "it holds no tensors");
    if (s->tensor)
        return kz_speller_fail(&s->speller, "tensor");
    return kz_fail(KZ_BAD_INPUT, "name a tensor after a colon, as in %.1000s:%s", s->array->name,
                   s->speller.nearest[0].name);
}

static kz_status search_header(search *s, const char *text) {
    kz_array *array = s->array;
    kz_field header = kz_text_field("", text);
    int64_t is_object = 0;
    KZ_TRY(kz_query_integer(&s->db,
                            "SELECT json_type(CASE WHEN json_valid(?1) THEN ?1 END) = 'object'",
                            &header, 1, &is_object));
    if (!is_object)
        return kz_fail(KZ_BAD_INPUT, "its header is not a JSON object");
    KZ_TRY(kz_query_rows(&s->db, tensors, &header, 1, visit_tensor, s));
    KZ_TRY(kz_require_bytes(array, s->last));
    if (s->matches == 0)
        return refuse_name(s, &header);
    if (s->end - s->begin != array->count * array->encoding->size)
        return kz_fail(KZ_BAD_INPUT, "its header gives %" PRId64 " bytes to %s of shape %s",
                       s->end - s->begin, array->encoding->name,
                       kz_shape_text(array->rank, array->extent).text);
    array->start += s->begin;
    return KZ_OK;
}

kz_status kz_open_tensor(kz_array *array, const char *tensor) {
    search s = {{.path = "reading its header"}, array, tensor};
    char *header = NULL;
    kz_status status = kz_read_header(array, 0, LENGTH_BYTES, LONGEST_HEADER, &header);
    if (status == KZ_OK)
        status = sqlite3_open(":memory:", &s.db.sql) == SQLITE_OK ? search_header(&s, header)
                                                                  : kz_database_error(&s.db);
    sqlite3_close(s.db.sql);
    free(header);
    return status;
}
