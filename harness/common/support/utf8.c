#include "support/utf8.h"

#include <kzoo/base.h>

#include <unistr.h>

typedef struct {
    int length; /* 0 if it is malformed */
    ucs4_t code;
} character;

static character decode(const char *text) {
    character c = {0};
    c.length = *text ? (int)kz_max(u8_strmbtouc(&c.code, (const uint8_t *)text), 0) : 1;
    return c;
}

static bool is_control(ucs4_t code) {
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
