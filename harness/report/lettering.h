/* The text of a chart. kzoo places it, since gnuplot lets labels overlap. It reaches gnuplot as
 * lines of a data block, never inside a command, where backticks would run. */
#ifndef KZOO_LETTERING_H
#define KZOO_LETTERING_H

#include "report/words.h"

/* In pixels from the picture's top left. */
typedef struct {
    double x, y;
} kz_pixel;

typedef struct {
    double left, top, right, bottom;
} kz_box;

typedef enum { KZ_FLUSH_LEFT, KZ_CENTRED, KZ_FLUSH_RIGHT } kz_alignment;
typedef enum { KZ_TITLE_FACE, KZ_INK_FACE, KZ_MUTED_FACE } kz_face;

enum { KZ_LINE_HEIGHT = 15, KZ_MAX_OBSTACLES = 512 };

typedef struct {
    sqlite3_str *rows; /* of $texts in plots/chart.gp */
    kz_box obstacles[KZ_MAX_OBSTACLES];
    bool is_label[KZ_MAX_OBSTACLES];
    int obstacle_count;
} kz_lettering;

/* An estimate, a little over for Helvetica and its kin. */
double kz_text_width(const char *text, kz_face face);

/* One line, whose middle is at `at.y`. What is wider than `room` loses its end. */
void kz_letter(kz_lettering *l, kz_pixel at, kz_alignment alignment, kz_face face, double room,
               const char *text);

/* Up to three lines, flush left. Returns the height that they take. */
double kz_letter_paragraph(kz_lettering *l, kz_pixel at, kz_face face, double room,
                           const char *text);

void kz_add_obstacle(kz_lettering *l, kz_box box);
bool kz_covers_a_label(const kz_lettering *l, kz_box box);

/* Beside the point, inside the frame and clear of the obstacles; or else nowhere. */
bool kz_letter_near(kz_lettering *l, kz_pixel point, kz_box frame, kz_face face, const char *text);

#endif
