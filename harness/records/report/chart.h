/* One chart: a heading, a frame with two scales, and a key below. The page shows it as an image,
 * and carries what to say when the pointer is near each mark, which is the symbol at a point. */
#ifndef KZOO_CHART_H
#define KZOO_CHART_H

#include "report/scale.h"
#include "report/site.h"

enum { KZ_CHART_WIDTH = 380, KZ_MAX_KEYS = 24, KZ_CHART_NAME_SIZE = 160 };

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

/* The blocks of plots/chart.gp, from the back to the front. */
typedef enum {
    KZ_BANDS,
    KZ_BARS,
    KZ_LEADERS,
    KZ_DASHES,
    KZ_LINES,
    KZ_TRENDS,
    KZ_MARKS,
    KZ_LAYERS
} kz_layer;

typedef struct {
    char name[KZ_CHART_NAME_SIZE]; /* of its file, with no ending */
    const char *title, *subtitle;
    int width, frame_height;
    double indent; /* for labels that the caller puts left of the frame */
    kz_scale x, y;
    bool fine; /* its lines are so dense that they must be thin */
} kz_chart_plan;

typedef struct {
    kz_site *site;
    kz_chart_plan plan;
    kz_box frame;
    kz_box obstacles[KZ_MAX_OBSTACLES]; /* what labels keep clear of */
    kz_obstacle_kind kinds[KZ_MAX_OBSTACLES];
    int obstacle_count;
    sqlite3_str *layers[KZ_LAYERS], *labels, *keys, *tips, *band_colours;
    uint32_t band_colour; /* the latest */
    struct {
        kz_word name;
        int mark;
    } keyed[KZ_MAX_KEYS];
    int key_count;
    kz_pixel next_key;
} kz_chart;

/* The plan's texts must last until the end. Failures are kept in the site. */
void kz_begin_chart(kz_chart *chart, kz_site *site, const kz_chart_plan *plan);
void kz_end_chart(kz_chart *chart, sqlite3_str *page);

kz_pixel kz_chart_pixel(const kz_chart *chart, double x, double y);

void kz_chart_mark(kz_chart *chart, double x, double y, kz_look look, double size);
void kz_chart_bar(kz_chart *chart, double length, double y, double thickness, kz_look look);

/* A line or a band goes on until its layer is broken. */
void kz_chart_vertex(kz_chart *chart, kz_layer layer, double x, double y, kz_look look);
void kz_chart_band(kz_chart *chart, double x, kz_limits span, kz_look look);
void kz_chart_break(kz_chart *chart, kz_layer layer);

/* A straight line, from the two low ends to the two high ones. */
void kz_chart_stroke(kz_chart *chart, kz_layer layer, kz_limits x, kz_limits y, kz_look look);

/* Names a look below the frame, once however often it is asked. */
void kz_chart_key(kz_chart *chart, const char *name, kz_look look);

/* A label left of the frame. */
void kz_chart_row(kz_chart *chart, double y, const char *text);

/* What to show on hover; tabs part its lines. */
void kz_chart_tip(kz_chart *chart, double x, double y, const char *format, ...) KZ_PRINTF(4, 5);

/* ---- labels.c ---- */

/* An estimate, a little over for Helvetica and its kin. */
double kz_text_width(const char *text, kz_face face);

/* One line, whose middle is at `at.y`. What is wider than `room` loses its end. */
void kz_add_label(kz_chart *chart, kz_pixel at, kz_alignment alignment, kz_face face, double room,
                  const char *text);

/* Up to three lines, flush left. Returns the height that they take. */
double kz_add_paragraph(kz_chart *chart, kz_pixel at, kz_face face, double room, const char *text);

/* ---- label_layout.c ---- */

void kz_add_obstacle(kz_chart *chart, kz_obstacle_kind kind, kz_box box);

/* A label beside a point, if there is room for it. Place the marks first. */
void kz_chart_note(kz_chart *chart, double x, double y, kz_face face, const char *text);

/* A label that may stand further off, at the end of a leader. Set the first three fields. */
typedef struct {
    kz_pixel point;
    const char *text;
    kz_face face;
    bool placed, has_leader;
    kz_pixel at;
    kz_alignment alignment;
} kz_callout;

/* Adds them so that they leave each other room, and reorders them. A leader crosses no label and no
 * other leader. Returns how many had no room. */
int kz_chart_callouts(kz_chart *chart, kz_callout *all, int count);
void kz_chart_callout(kz_chart *chart, double x, double y, kz_face face, const char *text);

#endif
