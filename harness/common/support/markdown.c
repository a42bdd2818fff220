#include "support/markdown.h"

#include "support/text.h"
#include "support/utf8.h"

#include <ctype.h>
#include <stdarg.h>
#include <strings.h>

void kz_add_markup(kz_markdown *page, const char *format, ...) {
    if (page->is_full)
        return;
    size_t room = sizeof page->text - page->size;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(page->text + page->size, room, format, arguments);
    va_end(arguments);
    page->is_full = length >= room;
    page->size += page->is_full ? 0 : length;
}

static bool is_alphanumeric(char c) {
    return isalnum((unsigned char)c);
}

static bool needs_escape(const char *start, const char *at) {
    if (*at == '_')
        return at == start || !is_alphanumeric(at[-1]) || !is_alphanumeric(at[1]);
    bool makes_link = kz_starts_with(at, "://") ||
                      (*at == '.' && at - start >= 3 && strncasecmp(at - 3, "www", 3) == 0);
    return makes_link || strchr("\\`*[]<>|&~$@#!", *at);
}

void kz_add_escaped(kz_markdown *page, const char *markup, const char *text) {
    enum { LONGEST = 600 };
    kz_add_markup(page, "%s", markup);
    const char *at = text;
    for (; *at && at - text < LONGEST; at += kz_max(kz_character_length(at), 1)) {
        int size = kz_letter_size(at);
        if (size == 0)
            kz_add_markup(page, "%s", kz_character_length(at) ? " " : "\uFFFD");
        else
            kz_add_markup(page, "%s%.*s", needs_escape(text, at) ? "\\" : "", size, at);
        /* GitHub finds mentions in the rendered text, so it takes a word joiner to break one. */
        if (*at == '@' && is_alphanumeric(at[1]) && (at == text || !is_alphanumeric(at[-1])))
            kz_add_markup(page, "\u2060");
    }
    if (*at)
        kz_add_markup(page, "…");
}

void kz_end_item(kz_markdown *page) {
    if (page->is_full)
        page->left_out++;
    else
        page->kept = page->size;
}

void kz_print_markdown(const kz_markdown *page, const char *noun, FILE *out) {
    fwrite(page->text, 1, page->kept, out);
    if (page->left_out > 0)
        fprintf(out, "\n%d more %.40s%s left out, to fit in a comment; `--json` prints them all.\n",
                page->left_out, noun, page->left_out == 1 ? " is" : "s are");
}
