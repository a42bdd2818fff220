/* What every page has. */
#include "report/pages.h"

static const struct {
    const char *file, *name;
} tabs[] = {
    {KZ_FRONT_PAGE, "Overview"}, {KZ_DEVICES_PAGE, "Rooflines"}, {KZ_SWEEPS_PAGE, "Sweeps"}};

sqlite3_str *kz_begin_page(kz_site *site, const char *file, const char *title) {
    sqlite3_str *page = sqlite3_str_new(NULL);
    kz_html(page,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>%s · kzoo</title>\n<link rel=\"stylesheet\" href=\"kzoo.css\">\n"
            "<script src=\"kzoo.js\" defer></script>\n</head>\n<body>\n<nav><b>kzoo</b>",
            title);
    for (int i = 0; i < KZ_COUNT(tabs); i++) {
        kz_html(page, " <a href=\"%s\"", tabs[i].file);
        if (strcmp(file, tabs[i].file) == 0)
            kz_html(page, " aria-current=\"page\"");
        kz_html(page, ">%s</a>", tabs[i].name);
    }
    if (site->report->label)
        kz_html(page, " <span class=\"muted\">label %s</span>", site->report->label);
    kz_html(page, "</nav>\n<main>\n");
    return page;
}

void kz_end_page(kz_site *site, sqlite3_str *page, const char *file) {
    kz_html(page, "</main>\n</body>\n</html>\n");
    kz_save(site, file, kz_whole_text(site, page));
    kz_free_string(page);
}

void kz_move_part(kz_site *site, sqlite3_str *page, sqlite3_str *part) {
    sqlite3_str_appendall(page, kz_whole_text(site, part));
    kz_free_string(part);
}

kz_word kz_op_page(const kz_timed_op *op) {
    return kz_format("op-%s.html", op->file.text);
}

void kz_write_variant(sqlite3_str *page, const char *name, kz_look look) {
    kz_html(page, "<span class=\"variant\" style=\"--colour:#%s\">%s</span>",
            kz_format("%06X", look.colour).text, name);
}

void kz_write_link(kz_site *site, sqlite3_str *page, const char *op, const char *variant,
                   const char *params) {
    const kz_timed_op *timed = kz_find_timed_op(site, op);
    if (!timed)
        kz_html(page, "<b>%s/%s</b>", op, variant);
    else
        kz_html(page, "<a href=\"%s%s%s\"><b>%s/%s</b></a>", kz_op_page(timed).text,
                params ? "#case-" : "", params ? KZ_DIGEST(params).text : "", op, variant);
}

void kz_write_footnotes(sqlite3_str *page, const kz_timed_case *cases, int count) {
    bool lower = false, earlier = false;
    for (int i = 0; i < count; i++)
        for (const kz_time *t = cases[i].times; t < cases[i].times + cases[i].count; t++) {
            lower |= *t->precision != '\0';
            earlier |= t->earlier;
        }
    if (lower)
        kz_html(page, "<p class=\"muted\">A precision in brackets is lower than float32, and its "
                      "variant was held to a wider bound.</p>\n");
    if (earlier)
        kz_html(page, "<p class=\"muted\">† Measured with an earlier version of the timer or of "
                      "the inputs, so not strictly comparable with the other times.</p>\n");
}

void kz_write_omitted(sqlite3_str *page, int count, const char *noun) {
    if (count > 0)
        kz_html(page, "<p class=\"muted\">Left out for room: %s more %s%s.</p>\n",
                kz_count_text(count).text, noun, kz_plural(count));
}
