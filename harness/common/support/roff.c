#include "support/roff.h"

#include "support/text.h"

void kz_roff_text(FILE *out, const char *text) {
    static const char signs[] = "\\-'`^~\"";
    static const char *const escapes[] = {"\\e",   "\\-",   "\\(aq", "\\(ga",
                                          "\\(ha", "\\(ti", "\\(dq"};
    bool starts_line = true;
    for (; *text; starts_line = *text++ == '\n') {
        const char *sign = strchr(signs, *text);
        if (starts_line && (*text == '.' || *text == '\n'))
            fputs(*text == '.' ? "\\&" : ".sp", out);
        if (sign)
            fputs(escapes[sign - signs], out);
        else
            fputc(*text, out);
    }
    if (!starts_line)
        fputc('\n', out);
}

void kz_roff_in_font(FILE *out, const char *font, const char *text) {
    fprintf(out, ".%s\n", font);
    kz_roff_text(out, text);
}

void kz_roff_prose(FILE *out, const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        kz_word line = kz_format("%.*s", (int)length, text);
        char *space = strrchr(line.text, ' ');
        if (space && space > line.text && length > strlen(line.text))
            *space = '\0';
        kz_roff_text(out, length ? line.text : "\n");
        text += strlen(line.text);
        text += strspn(text, " ");
        text += *text == '\n';
    }
}

void kz_roff_term(FILE *out, const char *name, const char *meaning) {
    fputs(".TP\n", out);
    kz_roff_in_font(out, "B", name);
    kz_roff_prose(out, meaning);
}
