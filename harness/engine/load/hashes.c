#include "load/hashes.h"

#include "devices/device.h"
#include "support/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void kz_hash_bytes(uint64_t *hash, const void *bytes, size_t size) {
    uint64_t state = *hash;
    for (size_t at = 0; at < size; at += sizeof state) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        state = kz_digest_term(state ^ word, (int64_t)at, 0);
    }
    *hash = kz_digest_term(state, (int64_t)size, 1);
}

void kz_hash_text(uint64_t *hash, const char *text) {
    kz_hash_bytes(hash, text, strlen(text));
}

kz_status kz_hash_file(uint64_t *hash, const char *path) {
    char *bytes;
    size_t size;
    KZ_TRY(kz_read_file(path, &bytes, &size));
    kz_hash_bytes(hash, bytes, size);
    free(bytes);
    return KZ_OK;
}

kz_word kz_hash_word(uint64_t hash) {
    return kz_format("%016" PRIx64, hash);
}
