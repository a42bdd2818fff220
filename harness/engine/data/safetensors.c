/* The safetensors format: eight bytes of length, and a JSON object that gives each tensor's
 * "dtype", "shape" and "data_offsets", which count from the object's end. */
#include "data/array.h"
#include "support/json.h"
#include "support/speller.h"
#include "support/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_BYTES = 8, LONGEST_HEADER = 100000000 /* the format's own limit */ };

typedef struct {
    kz_array *array;
    const char *tensor;
    kz_speller speller;
    int matches;
    int64_t begin, end; /* of the tensor */
    int64_t last;       /* the end of them all */
} search;

static bool read_integer(const kz_json_member *member, int64_t *value) {
    if (member->kind != KZ_JSON_NUMBER || member->is_boolean)
        return false;
    char *end;
    errno = 0;
    *value = strtoll(member->text, &end, 10);
    return !*end && errno == 0;
}

static kz_status add_extent(void *array, const kz_json_member *element) {
    int64_t extent;
    if (!read_integer(element, &extent))
        return kz_fail(KZ_BAD_INPUT, "its header gives a shape that is not of whole numbers");
    return kz_add_extent(array, extent);
}

static kz_status find_encoding(kz_array *array, const char *dtype) {
    for (int t = 0; t < KZ_TYPES; t++)
        if (strcmp(kz_type_info_of((kz_type)t)->safetensors, dtype) == 0) {
            array->encoding = kz_type_info_of((kz_type)t);
            return KZ_OK;
        }
    return kz_fail(KZ_BAD_INPUT, "its dtype is '%.40s', which kzoo does not read",
                   kz_is_plain_text(dtype) ? dtype : "?");
}

static bool read_offsets(const kz_json_member *offsets, int64_t *begin, int64_t *end) {
    if (!offsets || offsets->kind != KZ_JSON_ARRAY)
        return false;
    kz_json source = offsets->source;
    kz_members pair = {0};
    bool is_pair = kz_read_json(&source, &pair) == KZ_OK && pair.count == 2 &&
                   read_integer(&pair.at[0], begin) && read_integer(&pair.at[1], end);
    kz_free_members(&pair);
    return is_pair && *begin >= 0 && *end >= *begin;
}

static kz_status note_tensor(search *s, const char *name, const kz_members *entry) {
    const kz_json_member *shape = kz_find_member(entry, "shape");
    int64_t begin, end;
    if (!shape || shape->kind != KZ_JSON_ARRAY ||
        !read_offsets(kz_find_member(entry, "data_offsets"), &begin, &end))
        return kz_fail(KZ_BAD_INPUT, "its header gives '%.100s' no valid shape or data_offsets",
                       kz_is_plain_text(name) ? name : "?");
    s->last = kz_max(s->last, end);
    if (!s->tensor || strcmp(name, s->tensor) != 0)
        return KZ_OK;
    if (s->matches++ > 0)
        return kz_fail(KZ_BAD_INPUT, "its header lists the tensor twice");
    s->begin = begin;
    s->end = end;
    const char *dtype = kz_member_text(entry, "dtype");
    KZ_TRY(find_encoding(s->array, dtype ? dtype : ""));
    kz_json extents = shape->source;
    return kz_visit_json(&extents, add_extent, s->array);
}

static bool is_tensor(const kz_json_member *member) {
    return strcmp(member->key, "__metadata__") != 0;
}

static kz_status visit_tensor(void *closure, const kz_json_member *tensor) {
    if (!is_tensor(tensor))
        return KZ_OK;
    kz_json source = tensor->source;
    kz_members entry = {0};
    kz_status status = kz_read_json(&source, &entry);
    if (status == KZ_OK)
        status = note_tensor(closure, tensor->key, &entry);
    kz_free_members(&entry);
    return status;
}

static kz_status offer_name(void *speller, const kz_json_member *tensor) {
    if (is_tensor(tensor) && kz_is_plain_text(tensor->key))
        kz_speller_offer(speller, tensor->key);
    return KZ_OK;
}

static kz_status refuse_name(search *s, kz_json *header) {
    s->speller.typed = s->tensor ? s->tensor : "";
    KZ_TRY(kz_visit_json(header, offer_name, &s->speller));
    if (s->speller.count == 0)
        return kz_fail(KZ_BAD_INPUT, "it holds no tensors");
    if (s->tensor)
        return kz_speller_fail(&s->speller, "tensor");
    return kz_fail(KZ_BAD_INPUT, "name a tensor after a colon, as in %.1000s:%s", s->array->name,
                   s->speller.nearest[0].name);
}

static kz_status search_header(search *s, const char *text) {
    kz_array *array = s->array;
    kz_json header = kz_json_in(text);
    if (kz_check_json(&header) != KZ_OK || *header.at != '{' || *kz_skip_json_spaces(header.end))
        return kz_fail(KZ_BAD_INPUT, "its header is not a JSON object");
    KZ_TRY(kz_visit_json(&header, visit_tensor, s));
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
    char *header = NULL;
    kz_status status = kz_read_header(array, 0, LENGTH_BYTES, LONGEST_HEADER, &header);
    if (status == KZ_OK)
        status = search_header(&(search){array, tensor}, header);
    free(header);
    return status;
}
