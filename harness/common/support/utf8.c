#include "support/utf8.h"

#include <stdint.h>

typedef struct {
    int length; /* 0 if it is malformed */
    uint32_t code;
} character;

/* A terminating zero is no continuation byte, so this never reads past one. */
static character decode(const char *text) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    uint32_t code = *at;
    int more = (code >= 0xC0) + (code >= 0xE0) + (code >= 0xF0);
    if (code >= 0xF8 || more == 0)
        return (character){code < 0x80, code};
    code &= 0x7FU >> more;
    for (int i = 1; i <= more; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return (character){0};
        code = code << 6 | (at[i] & 0x3FU);
    }
    bool valid = code >= smallest[more] && code <= 0x10FFFF && (code < 0xD800 || code >= 0xE000);
    return (character){valid ? more + 1 : 0, code};
}

static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0);
}

int kz_character_length(const char *text) {
    return decode(text).length;
}

int kz_letter_size(const char *text) {
    character c = decode(text);
    return is_control(c.code) || c.code == 0xFFFE || c.code == 0xFFFF ? 0 : c.length;
}

bool kz_is_plain_text(const char *text) {
    while (*text) {
        character c = decode(text);
        if (!c.length || is_control(c.code))
            return false;
        text += c.length;
    }
    return true;
}
