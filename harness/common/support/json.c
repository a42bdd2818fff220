#include "support/json.h"

void kz_print_json_text(FILE *out, const char *text) {
    if (!text || !*text) {
        fputs("null", out);
        return;
    }
    fputc('"', out);
    for (; *text; text++)
        fprintf(out,
                *text == '"' || *text == '\\' ? "\\%c"
                : (unsigned char)*text < ' '  ? "\\u%04x"
                                              : "%c",
                *text);
    fputc('"', out);
}

void kz_print_json_texts(FILE *out, const char *const (*pairs)[2], int count) {
    for (int i = 0; i < count; i++) {
        fprintf(out, "%c\"%s\":", i ? ',' : '{', pairs[i][0]);
        kz_print_json_text(out, pairs[i][1]);
    }
}
