/* The text of a chart. kzoo places it, since gnuplot lets labels overlap. It reaches gnuplot as
 * lines of a data block, never inside a command, where backticks would run. */
#ifndef KZOO_LABELS_H
#define KZOO_LABELS_H

#include "report/format.h"

/* In pixels from the picture's top left. */
typedef struct {
    double x, y;
} kz_pixel;

typedef struct {
    double left, top, right, bottom;
} kz_box;

typedef enum { KZ_FLUSH_LEFT, KZ_CENTRED, KZ_FLUSH_RIGHT } kz_alignment;
typedef enum { KZ_TITLE_FACE, KZ_INK_FACE, KZ_MUTED_FACE } kz_face;

enum { KZ_LINE_HEIGHT = 15, KZ_MAX_OBSTACLES = 1536 };

/* A mark or a label fills its box. A line or a leader runs from (left, top) to (right, bottom). */
typedef enum { KZ_A_MARK, KZ_A_LABEL, KZ_A_LINE, KZ_A_LEADER } kz_obstacle_kind;

typedef struct {
    sqlite3_str *rows; /* of $texts in plots/chart.gp */
    kz_box obstacles[KZ_MAX_OBSTACLES];
    kz_obstacle_kind kinds[KZ_MAX_OBSTACLES];
    int obstacle_count;
} kz_labels;

/* An estimate, a little over for Helvetica and its kin. */
double kz_text_width(const char *text, kz_face face);

/* One line, whose middle is at `at.y`. What is wider than `room` loses its end. */
void kz_add_label(kz_labels *l, kz_pixel at, kz_alignment alignment, kz_face face, double room,
                  const char *text);

/* Up to three lines, flush left. Returns the height that they take. */
double kz_add_paragraph(kz_labels *l, kz_pixel at, kz_face face, double room, const char *text);

/* ---- label_layout.c ---- */

void kz_add_obstacle(kz_labels *l, kz_obstacle_kind kind, kz_box box);

/* Beside the point, inside the frame and clear of the obstacles; or else nowhere. */
bool kz_add_label_near(kz_labels *l, kz_pixel point, kz_box frame, kz_face face, const char *text);

/* A label that may stand further off, at the end of a leader. Set the first three fields. */
typedef struct {
    kz_pixel point;
    const char *text;
    kz_face face;
    bool placed, has_leader;
    kz_pixel at;
    kz_alignment alignment;
} kz_callout;

/* Adds those that have room, and reorders them. The caller draws the leaders, which cross no
 * label and no other leader. */
void kz_add_callouts(kz_labels *l, kz_box frame, kz_callout *all, int count);

#endif
