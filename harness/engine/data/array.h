/* An array in a user's file: FILE.npy, or FILE.safetensors:TENSOR.
 *
 * Opening one reads the header alone, and trusts none of it: an array that opens lies wholly inside
 * its file. Every failure names the file and the cause. */
#ifndef KZOO_ARRAY_H
#define KZOO_ARRAY_H

#include "cases/case.h"

enum { KZ_MAX_FILE_RANK = 16 };

typedef struct {
    const char *name; /* as it was typed */
    int file;
    int64_t file_bytes, start;
    const kz_type_info *encoding;
    const kz_type_info *meant; /* the same, but for a type that kz_write_npy widened */
    bool is_ambiguous;         /* the file names several types alike, and `encoding` is ours */
    bool big_endian, column_major;
    int rank;
    int64_t extent[KZ_MAX_FILE_RANK], count;
} kz_array;

/* The name must outlive the array. Close the array whatever this returns. */
kz_status kz_open_array(const char *name, kz_array *array);
void kz_close_array(kz_array *array);

/* Reads the array as the view's dense elements, of which it must have as many, and counts those
 * that were rounded. A value that is out of the type's range, or is a fraction where the type is an
 * integer, is refused. */
kz_status kz_read_array(const kz_array *array, const kz_view *view, void *data, int64_t *rounded);

/* "[768, 3072]". */
kz_word kz_shape_text(int rank, const int64_t *extent);

/* Replaces the file, all at once, with the view's dense elements. A type that NumPy lacks is
 * widened to f32, under a comment in the header that kz_open_array knows. */
kz_status kz_write_npy(const char *path, const kz_view *view, const void *data);

/* Whether NumPy lacks the type, and the f32 that then stands for an element. That keeps even the
 * bits of a NaN. */
bool kz_is_widened(const kz_type_info *type);
uint32_t kz_widened_bits(const kz_type_info *type, uint64_t bits);

/* ---- For the formats. Their messages leave the file's name out. ---- */

/* All of the bytes, or KZ_BAD_INPUT. */
kz_status kz_read_bytes(const kz_array *array, int64_t start, int64_t bytes, void *to);

/* The header that follows its little-endian length at `start`, as a string to free. The array's
 * `start` becomes its end. */
kz_status kz_read_header(kz_array *array, int64_t start, int length_bytes, int64_t longest,
                         char **header);

/* Adds a dimension, and refuses a shape whose size overflows. */
kz_status kz_add_extent(kz_array *array, int64_t extent);

/* Refuses a file that ends before it has this many bytes after the header. */
kz_status kz_require_bytes(const kz_array *array, int64_t bytes);

#define KZ_NPY_MAGIC "\x93NUMPY"

kz_status kz_open_npy(kz_array *array);
kz_status kz_open_tensor(kz_array *array, const char *tensor); /* NULL if none was named */

#endif
