/* Finds the file that a name means, and its format, which goes by its first bytes. */
#include "data/array.h"

#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

kz_word kz_shape_text(int rank, const int64_t *extent) {
    kz_word word = {"["};
    for (int d = 0; d < rank; d++)
        kz_append(word.text, sizeof word.text, "%s%" PRId64, d ? ", " : "", extent[d]);
    kz_append(word.text, sizeof word.text, "]");
    return word;
}

kz_status kz_read_bytes(const kz_array *array, int64_t start, int64_t bytes, void *to) {
    for (int64_t done = 0; done < bytes;) {
        ssize_t got = pread(array->file, (char *)to + done, (size_t)(bytes - done), start + done);
        if (got == 0)
            return kz_fail(KZ_BAD_INPUT, "truncated: it ends at byte %" PRId64, start + done);
        if (got < 0 && errno != EINTR)
            return kz_fail(KZ_BAD_INPUT, "%s", strerror(errno));
        done += kz_max(got, 0);
    }
    return KZ_OK;
}

kz_status kz_read_header(kz_array *array, int64_t start, int length_bytes, int64_t longest,
                         char **header) {
    uint64_t length = 0;
    KZ_TRY(kz_read_bytes(array, start, length_bytes, &length));
    if (length > (uint64_t)longest)
        return kz_fail(KZ_BAD_INPUT, "its header claims %" PRIu64 " bytes; the limit is %" PRId64,
                       length, longest);
    start += length_bytes;
    array->start = start + (int64_t)length;
    if (array->start > array->file_bytes)
        return kz_fail(KZ_BAD_INPUT,
                       "truncated: its header claims %" PRIu64 " bytes, and %" PRId64 " are there",
                       length, array->file_bytes - start);
    *header = calloc(length + 1, 1);
    if (!*header)
        return kz_out_of_memory();
    KZ_TRY(kz_read_bytes(array, start, (int64_t)length, *header));
    return strlen(*header) == length ? KZ_OK : kz_fail(KZ_BAD_INPUT, "its header is not text");
}

kz_status kz_add_extent(kz_array *array, int64_t extent) {
    if (array->rank == KZ_MAX_FILE_RANK)
        return kz_fail(KZ_BAD_INPUT, "its shape has more than %d dimensions", KZ_MAX_FILE_RANK);
    array->extent[array->rank++] = extent;
    if (extent < 0 || extent > (int64_t)KZ_MAX_SIZE ||
        __builtin_mul_overflow(array->count, extent, &array->count) ||
        array->count > (int64_t)KZ_MAX_SIZE)
        return kz_fail(KZ_BAD_INPUT, "its header gives a shape that is negative, or past 2^52");
    return KZ_OK;
}

kz_status kz_require_bytes(const kz_array *array, int64_t bytes) {
    if (bytes <= array->file_bytes - array->start)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT,
                   "truncated: its header calls for %" PRId64 " bytes of data, and %" PRId64
                   " are there",
                   bytes, array->file_bytes - array->start);
}

/* Paths and tensors' names may both hold colons, so the file is the longest part that exists. */
static kz_status open_file(kz_array *array, char path[PATH_MAX], const char **tensor) {
    if (strlen(array->name) >= PATH_MAX)
        return kz_fail(KZ_BAD_INPUT, "%s", strerror(ENAMETOOLONG));
    kz_append(path, PATH_MAX, "%s", array->name);
    /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
    while ((array->file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0) {
        char *colon = strrchr(path, ':');
        if (!colon || (errno != ENOENT && errno != ENAMETOOLONG))
            return kz_fail(KZ_BAD_INPUT, "%s", strerror(errno));
        *colon = '\0';
        *tensor = array->name + (colon - path) + 1;
    }
    struct stat facts;
    if (fstat(array->file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return kz_fail(KZ_BAD_INPUT, "not a regular file");
    array->file_bytes = facts.st_size;
    return KZ_OK;
}

static kz_status open_format(kz_array *array) {
    static const char pickle[] = "a pickle, which kzoo never loads; save the array with numpy.save";
    static const char *const lookalikes[][2] = {
        {"PK\3\4", "a zip archive, such as .npz or .pt; save the one array with numpy.save"},
        {"\x80\2", pickle},
        {"\x80\3", pickle},
        {"\x80\4", pickle},
        {"\x80\5", pickle},
        {"\x1f\x8b", "compressed with gzip; unpack it first"},
        {"version https:", "a Git LFS pointer, not the data; fetch that with `git lfs pull`"}};
    char path[PATH_MAX] = "", first[16] = "";
    const char *tensor = NULL;
    KZ_TRY(open_file(array, path, &tensor));
    if (array->file_bytes == 0)
        return kz_fail(KZ_BAD_INPUT, "the file is empty");
    KZ_TRY(kz_read_bytes(array, 0, kz_min(array->file_bytes, sizeof first - 1), first));
    if (memcmp(first, KZ_NPY_MAGIC, (size_t)kz_min(array->file_bytes, sizeof KZ_NPY_MAGIC - 1)) ==
        0)
        return tensor ? kz_fail(KZ_BAD_INPUT, "a .npy file holds one array, which has no name")
                      : kz_open_npy(array);
    /* A safetensors file starts with a length, which may look like anything. */
    if (first[7] == 0 && first[8] == '{')
        return kz_open_tensor(array, tensor);
    for (int i = 0; i < KZ_COUNT(lookalikes); i++)
        if (kz_starts_with(first, lookalikes[i][0]))
            return kz_fail(KZ_BAD_INPUT, "this is %s", lookalikes[i][1]);
    const char *extension = strrchr(path, '.');
    return extension && strcmp(extension, ".safetensors") == 0
               ? kz_open_tensor(array, tensor)
               : kz_fail(KZ_BAD_INPUT, "not a .npy or safetensors file");
}

kz_status kz_open_array(const char *name, kz_array *array) {
    *array = (kz_array){name, .file = -1, .count = 1};
    kz_status status = open_format(array);
    if (!array->meant)
        array->meant = array->encoding;
    return status == KZ_OK ? KZ_OK : kz_fail(status, "%.1000s: %s", name, kz_message());
}

void kz_close_array(kz_array *array) {
    if (array->name && array->file >= 0)
        close(array->file);
    array->file = -1;
}
