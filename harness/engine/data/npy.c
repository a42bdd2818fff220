/* NumPy's format: a magic string, a version, and a header that is a Python literal, such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. The elements follow. */
#include "cases/elements.h"
#include "data/array.h"
#include "support/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read as the host's own bytes");

enum { MAGIC_BYTES = sizeof KZ_NPY_MAGIC - 1, LONGEST_HEADER = 1 << 20, ALIGNMENT = 64 };

/* ---- Reading ---- */

/* Skips spaces, and then takes the token if it is next. */
static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\n");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    *at += found ? strlen(token) : 0;
    return found;
}

static bool take_string(const char **at, kz_word *text) {
    if (!take(at, "'") && !take(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end)
        return false;
    *text = kz_format("%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return kz_is_plain_text(text->text);
}

static kz_status malformed(const char *wanted) {
    return kz_fail(KZ_BAD_INPUT, "its header is malformed: expected %s", wanted);
}

static kz_status take_type(const char **at, kz_array *array) {
    kz_word type;
    if (take(at, "["))
        return kz_fail(KZ_BAD_INPUT, "it holds records; save one field of them");
    if (!take_string(at, &type))
        return malformed("a type after 'descr'");
    const char *code = type.text + (type.text[0] && strchr("<>|=", type.text[0]));
    array->big_endian = type.text[0] == '>';
    for (int t = 0; t < KZ_TYPES; t++)
        if (strcmp(kz_type_info_of((kz_type)t)->npy, code) == 0)
            array->encoding = kz_type_info_of((kz_type)t);
    /* NumPy saves most types of ml_dtypes as raw bytes, and only bfloat16 has two of them. */
    array->is_ambiguous = strcmp(code, "V1") == 0;
    if (code[0] == 'O')
        return kz_fail(KZ_BAD_INPUT, "it holds pickled objects, which kzoo never loads; "
                                     "save an array of numbers");
    if (!array->encoding)
        return kz_fail(KZ_BAD_INPUT, "its type '%s' is no integer or real of up to 64 bits",
                       type.text);
    return KZ_OK;
}

static kz_status take_order(const char **at, kz_array *array) {
    array->column_major = take(at, "True");
    return array->column_major || take(at, "False")
               ? KZ_OK
               : malformed("True or False after 'fortran_order'");
}

static kz_status take_shape(const char **at, kz_array *array) {
    if (!take(at, "("))
        return malformed("a tuple after 'shape'");
    for (bool more = true; !take(at, ")"); more = take(at, ",")) {
        if (!more || !isdigit((unsigned char)(*at)[**at == '-']))
            return malformed("whole numbers in 'shape'");
        char *end;
        KZ_TRY(kz_add_extent(array, strtoll(*at, &end, 10)));
        *at = end + (*end == 'L'); /* as Python 2 wrote them */
    }
    return KZ_OK;
}

static kz_status parse_header(const char *at, kz_array *array) {
    static const struct {
        const char *key;
        kz_status (*take)(const char **, kz_array *);
    } fields[] = {{"descr", take_type}, {"fortran_order", take_order}, {"shape", take_shape}};
    static const char keys[] = "'descr', 'fortran_order' and 'shape', once each";
    unsigned seen = 0;
    if (strchr(at, '\r'))
        return kz_fail(KZ_BAD_INPUT, "its line ends were changed, as by a copy in text mode, which "
                                     "damages the elements too");
    if (!take(&at, "{"))
        return malformed("a dictionary");
    for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
        kz_word key;
        if (!more || !take_string(&at, &key) || !take(&at, ":"))
            return malformed(keys);
        int f = 0;
        while (f < KZ_COUNT(fields) && strcmp(fields[f].key, key.text) != 0)
            f++;
        if (f == KZ_COUNT(fields) || seen >> f & 1)
            return malformed(keys);
        seen |= 1U << f;
        KZ_TRY(fields[f].take(&at, array));
    }
    if (seen + 1 != 1U << KZ_COUNT(fields))
        return malformed(keys);
    for (int t = 0; t < KZ_TYPES && array->encoding->type == KZ_F32 && !array->meant; t++) {
        const kz_type_info *type = kz_type_info_of((kz_type)t);
        if (kz_is_widened(type) && take(&at, kz_format("# %s", type->dtype).text))
            array->meant = type;
    }
    return take(&at, "") && *at == '\0' ? KZ_OK : malformed("only spaces after the dictionary");
}

kz_status kz_open_npy(kz_array *array) {
    uint8_t version[2] = {0};
    KZ_TRY(kz_read_bytes(array, MAGIC_BYTES, sizeof version, version));
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return kz_fail(KZ_BAD_INPUT, "its .npy version is %d.%d; kzoo reads 1.0, 2.0 and 3.0",
                       version[0], version[1]);
    char *header = NULL;
    kz_status status = kz_read_header(array, MAGIC_BYTES + sizeof version, version[0] == 1 ? 2 : 4,
                                      LONGEST_HEADER, &header);
    if (status == KZ_OK)
        status = parse_header(header, array);
    free(header);
    return status == KZ_OK ? kz_require_bytes(array, array->count * array->encoding->size) : status;
}

/* ---- Writing ---- */

static void write_header(FILE *file, const kz_view *view) {
    const kz_type_info *type = kz_type_info_of(view->type);
    const kz_type_info *encoding = kz_is_widened(type) ? kz_type_info_of(KZ_F32) : type;
    char text[256] = "";
    kz_append(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
              encoding->size == 1 ? '|' : '<', encoding->npy);
    for (int d = 0; d < view->shape.rank; d++)
        kz_append(text, sizeof text, "%s%" PRId64, d ? ", " : "", view->shape.extent[d]);
    kz_append(text, sizeof text, "%s), } %s", view->shape.rank == 1 ? "," : "",
              encoding == type ? "" : kz_format("# %s", type->dtype).text);
    const int before = MAGIC_BYTES + 4;
    int length =
        (int)kz_divide_up(before + (int64_t)strlen(text) + 1, ALIGNMENT) * ALIGNMENT - before;
    fprintf(file, "%s%c%c%c%c%-*s\n", KZ_NPY_MAGIC, 1, 0, length % 256, length / 256, length - 1,
            text);
}

static void write_widened(FILE *file, const kz_type_info *type, const void *data, int64_t count) {
    uint32_t wide[1024];
    for (int64_t first = 0; first < count; first += KZ_COUNT(wide)) {
        int64_t taken = kz_min(KZ_COUNT(wide), count - first);
        for (int64_t i = 0; i < taken; i++)
            wide[i] = kz_widened_bits(type, kz_element_at(type->type, data, first + i).bits);
        fwrite(wide, sizeof *wide, (size_t)taken, file);
    }
}

kz_status kz_write_npy(const char *path, const kz_view *view, const void *data) {
    char draft[PATH_MAX + 32] = "";
    kz_append(draft, sizeof draft, "%s.%d.part", path, (int)getpid());
    FILE *file = fopen(draft, "we");
    if (file) {
        write_header(file, view);
        if (kz_is_widened(kz_type_info_of(view->type)))
            write_widened(file, kz_type_info_of(view->type), data, view->count);
        else
            fwrite(data, 1, (size_t)kz_view_bytes(view), file);
        bool whole = !ferror(file);
        if (fclose(file) == 0 && whole && rename(draft, path) == 0)
            return KZ_OK;
    }
    kz_set_message("cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return KZ_ENVIRONMENT;
}
