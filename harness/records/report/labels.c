/* The text of a chart. kzoo places it, since gnuplot lets labels overlap. It reaches gnuplot as
 * lines of a data block, never inside a command, where backticks would run. */
#include "report/chart.h"

#include "support/utf8.h"

/* Stored text may be of any length, and a line of it has room for far fewer bytes than this. */
enum { LONGEST_LINE = 600 };

static int step_over(const char *text) {
    return (int)kz_max(kz_letter_size(text), 1);
}

static double letter_width(const char *text, kz_face face) {
    static const struct {
        const char *letters;
        double width;
    } kinds[] = {
        {" !'(),-./:;I[\\]`fijlrt|", 3.7}, {"%@MWmw", 10.5}, {"&ABCDEFGHKNOPQRSTUVXYZ", 8.1}};
    double width = kz_letter_size(text) == 1 || kz_letter_size(text) == 2 ? 6.4 : 11;
    for (int i = 0; i < KZ_COUNT(kinds); i++)
        width = strchr(kinds[i].letters, *text) ? kinds[i].width : width;
    return face == KZ_TITLE_FACE ? 1.17 * width : width;
}

double kz_text_width(const char *text, kz_face face) {
    double width = 0;
    for (; *text; text += step_over(text))
        width += letter_width(text, face);
    return width;
}

/* The bytes that fit. */
static int fitting(const char *text, kz_face face, double room) {
    int size = 0;
    while (text[size] && size < LONGEST_LINE && (room -= letter_width(text + size, face)) > -0.01)
        size += step_over(text + size);
    return size;
}

/* gnuplot's SVG lets "&#x" and "]]>" through as they are; a joiner of no width breaks them up. */
static void add_row(kz_chart *chart, kz_pixel at, kz_alignment alignment, kz_face face,
                    const char *text, int size, const char *ending) {
    if (size == 0)
        return;
    sqlite3_str_appendf(chart->labels, "%.1f %.1f %d %d |", at.x, at.y, alignment, face);
    for (int i = 0; i < size; i += step_over(text + i)) {
        if (kz_letter_size(text + i))
            sqlite3_str_append(chart->labels, text + i, kz_letter_size(text + i));
        else
            sqlite3_str_appendall(chart->labels, strchr("\t\r\n", text[i]) ? " " : "\uFFFD");
        if (strncmp(text + i, "&#x", 3) == 0 || strncmp(text + i, "]>", 2) == 0)
            sqlite3_str_appendall(chart->labels, "\u2060");
    }
    sqlite3_str_appendf(chart->labels, "%s\n", ending);
}

void kz_add_label(kz_chart *chart, kz_pixel at, kz_alignment alignment, kz_face face, double room,
                  const char *text) {
    int size = fitting(text, face, room);
    if (text[size])
        size = fitting(text, face, room - kz_text_width("…", face));
    add_row(chart, at, alignment, face, text, size, text[size] ? "…" : "");
}

double kz_add_paragraph(kz_chart *chart, kz_pixel at, kz_face face, double room, const char *text) {
    enum { MOST_LINES = 3 };
    double top = at.y;
    for (int line = 1; *text; line++) {
        int size = fitting(text, face, room);
        const char *gap = text[size] ? memrchr(text, ' ', (size_t)size + 1) : NULL;
        if (line == MOST_LINES) {
            kz_add_label(chart, at, KZ_FLUSH_LEFT, face, room, text);
            text = "";
        } else {
            add_row(chart, at, KZ_FLUSH_LEFT, face, text, gap ? (int)(gap - text) : size, "");
            text = gap ? gap + 1 : text + size;
        }
        at.y += KZ_LINE_HEIGHT;
    }
    return at.y - top;
}
