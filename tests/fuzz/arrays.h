/* What the two fuzz targets for arrays share with the seeded test that stands in for them in CI. */
#ifndef KZOO_FUZZ_ARRAYS_H
#define KZOO_FUZZ_ARRAYS_H

#include "data/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Whatever opens must lie inside its file, and read as every type or be refused. */
static inline void read_as_every_type(const kz_array *array) {
    if (array->start + array->count * array->encoding->size > array->file_bytes)
        abort();
    for (int type = 0; type < KZ_TYPES; type++) {
        kz_view view = {"x", (kz_type)type, KZ_SHAPE(array->count), .count = array->count};
        void *data = malloc((size_t)kz_max(kz_view_bytes(&view), 1));
        int64_t rounded;
        kz_status status = kz_read_array(array, &view, data, &rounded);
        free(data);
        if (status != KZ_OK && !strstr(kz_message(), "cannot hold"))
            abort();
    }
}

/* Tries a file of these two parts, and says whether it opened. A refusal must name the file. */
static inline bool try_file(const void *front, size_t front_size, const void *rest, size_t size,
                            const char *suffix) {
    int file = memfd_create("array", 0);
    if (write(file, front, front_size) != (ssize_t)front_size ||
        write(file, rest, size) != (ssize_t)size)
        abort();
    kz_word name = kz_format("/proc/self/fd/%d%s", file, suffix);
    kz_array array;
    kz_status status = kz_open_array(name.text, &array);
    if (status == KZ_OK)
        read_as_every_type(&array);
    else if (status != KZ_BAD_INPUT || !strstr(kz_message(), name.text))
        abort();
    kz_close_array(&array);
    close(file);
    return status == KZ_OK;
}

/* The bytes are tried as a file; and again behind a true length, with their first line as the
 * header, since a mutation that changes its length would otherwise get no further. */
static inline uint64_t first_line(const uint8_t *bytes, size_t size) {
    const uint8_t *end = size ? memchr(bytes, '\n', size) : NULL;
    return end ? (uint64_t)(end - bytes) + 1 : size;
}

static inline bool try_npy(const uint8_t *bytes, size_t size) {
    uint8_t front[12] = KZ_NPY_MAGIC;
    uint64_t length = first_line(bytes, size);
    front[6] = (uint8_t)(1 + size % 3);
    memcpy(front + 8, &length, 4);
    try_file("", 0, bytes, size, "");
    try_file(front, 6, bytes, size, "");
    return try_file(front, front[6] == 1 ? 10 : 12, bytes, size, "");
}

static inline bool try_safetensors(const uint8_t *bytes, size_t size) {
    uint64_t length = first_line(bytes, size);
    try_file("", 0, bytes, size, ":w");
    try_file(&length, sizeof length, bytes, size, "");
    return try_file(&length, sizeof length, bytes, size, ":w");
}

#endif
