#include "exchange/digest.h"

/* A step of 128-bit FNV-1a. */
static kz_digest add_byte(kz_digest digest, unsigned char byte) {
    return (digest ^ byte) * (((kz_digest)1 << 88) + 0x13B);
}

kz_digest kz_digest_text(kz_digest digest, const char *text) {
    for (; text && *text; text++)
        digest = add_byte(digest, (unsigned char)*text);
    return add_byte(digest, 0xFF); /* which UTF-8 never holds */
}

kz_word kz_digest_uuid(kz_digest digest) {
    unsigned char bytes[16];
    /* People abbreviate an id, so the last text must reach its first digits too. */
    for (int i = 0; i < 16; i++)
        digest = add_byte(digest, (unsigned char)(digest >> 88));
    for (int i = 0; i < 16; i++)
        bytes[i] = (unsigned char)(digest >> (120 - 8 * i));
    bytes[6] = 0x80 | (bytes[6] & 0x0F);
    bytes[8] = 0x80 | (bytes[8] & 0x3F);
    return kz_uuid_text(bytes);
}
