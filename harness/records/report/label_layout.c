/* Finding room for a label among a chart's marks, lines and other labels. */
#include "report/chart.h"

static const double half_height = 6.5;

void kz_add_obstacle(kz_chart *chart, kz_obstacle_kind kind, kz_box box) {
    if (chart->obstacle_count < KZ_MAX_OBSTACLES) {
        chart->kinds[chart->obstacle_count] = kind;
        chart->obstacles[chart->obstacle_count++] = box;
    }
}

static bool overlap(kz_box a, kz_box b) {
    return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

static kz_box grown(kz_box b, double by) {
    return (kz_box){b.left - by, b.top - by, b.right + by, b.bottom + by};
}

static bool is_left_of(kz_box line, double x, double y) {
    return (line.right - line.left) * (y - line.top) > (line.bottom - line.top) * (x - line.left);
}

static bool parts(kz_box line, kz_box other) {
    return is_left_of(line, other.left, other.top) != is_left_of(line, other.right, other.bottom);
}

static bool runs_through(kz_box line, kz_box b) {
    kz_box around = {fmin(line.left, line.right), fmin(line.top, line.bottom),
                     fmax(line.left, line.right), fmax(line.top, line.bottom)};
    return overlap(around, b) &&
           (parts(line, b) || parts(line, (kz_box){b.right, b.top, b.left, b.bottom}));
}

/* With the table full, what a label might cover is unknown. */
static bool is_clear(const kz_chart *chart, kz_box box, double margin) {
    if (chart->obstacle_count + 2 > KZ_MAX_OBSTACLES || box.left < chart->frame.left ||
        box.right > chart->plan.width - 2 || box.top < chart->frame.top ||
        box.bottom > chart->frame.bottom)
        return false;
    box = grown(box, margin);
    for (int i = 0; i < chart->obstacle_count; i++)
        if (chart->kinds[i] >= KZ_A_LINE ? runs_through(chart->obstacles[i], box)
                                         : overlap(box, chart->obstacles[i]))
            return false;
    return true;
}

static kz_box box_at(kz_pixel at, kz_alignment alignment, double width) {
    double left = at.x - width * alignment / 2;
    return (kz_box){left, at.y - half_height, left + width, at.y + half_height};
}

void kz_chart_note(kz_chart *chart, double x, double y, kz_face face, const char *text) {
    static const struct {
        double x, y;
        kz_alignment alignment;
    } offsets[] = {{7, 0, KZ_FLUSH_LEFT},    {-7, 0, KZ_FLUSH_RIGHT},  {0, -12, KZ_CENTRED},
                   {0, 13, KZ_CENTRED},      {3, -12, KZ_FLUSH_LEFT},  {3, 13, KZ_FLUSH_LEFT},
                   {-3, 13, KZ_FLUSH_RIGHT}, {-3, -12, KZ_FLUSH_RIGHT}};
    kz_pixel point = kz_chart_pixel(chart, x, y);
    double width = kz_text_width(text, face);
    for (int i = 0; i < KZ_COUNT(offsets); i++) {
        kz_pixel at = {point.x + offsets[i].x, point.y + offsets[i].y};
        if (is_clear(chart, box_at(at, offsets[i].alignment, width), 0)) {
            kz_add_obstacle(chart, KZ_A_LABEL, box_at(at, offsets[i].alignment, width));
            kz_add_label(chart, at, offsets[i].alignment, face, width, text);
            return;
        }
    }
}

/* The marks that a leader would cross, but for those at its start; -1 if it may not be drawn.
 * A large one counts as several, since the label could be taken for its own. */
static int marks_under(const kz_chart *chart, kz_box leader) {
    enum { LARGE = 8 };
    kz_box start = grown((kz_box){leader.left, leader.top, leader.left, leader.top}, 1);
    int marks = 0;
    for (int i = 0; i < chart->obstacle_count; i++) {
        kz_box o = chart->obstacles[i];
        if (chart->kinds[i] == KZ_A_LABEL && runs_through(leader, grown(o, 2)))
            return -1;
        if (chart->kinds[i] == KZ_A_LEADER && parts(leader, o) && parts(o, leader) &&
            (o.left != leader.left || o.top != leader.top))
            return -1;
        if (chart->kinds[i] == KZ_A_MARK && !overlap(start, o) && runs_through(leader, o))
            marks += o.right - o.left > LARGE ? 6 : 1;
    }
    return marks;
}

static const double cost_of_no_room = 2000;

/* Tries each place around the point, and takes the room of the best: a short leader, over few
 * marks. Returns its cost. */
static double reserve(kz_chart *chart, kz_callout *c) {
    enum { BESIDE = 10, STRIDE = 12, FURTHEST = 260, DIRECTIONS = 24, COST_OF_A_MARK = 45 };
    double width = kz_text_width(c->text, KZ_INK_FACE), least = cost_of_no_room;
    kz_pixel point = c->point;
    c->placed = false;
    for (int reach = BESIDE; reach < FURTHEST && reach < least; reach += STRIDE)
        for (int i = 0; i < DIRECTIONS; i += reach == BESIDE ? DIRECTIONS / 2 : 1) {
            double angle = -2 * M_PI * i / DIRECTIONS;
            kz_pixel at = {point.x + reach * cos(angle), point.y + reach * sin(angle)};
            kz_alignment side = at.x < point.x - 1 ? KZ_FLUSH_RIGHT : KZ_FLUSH_LEFT;
            if (!is_clear(chart, box_at(at, side, width), 3))
                continue;
            int marks = marks_under(chart, (kz_box){point.x, point.y, at.x, at.y});
            if (marks >= 0 && reach + marks * COST_OF_A_MARK < least) {
                least = reach + marks * COST_OF_A_MARK;
                *c = (kz_callout){point, c->text, c->face, true, reach > BESIDE, at, side};
            }
        }
    if (c->placed) {
        kz_add_obstacle(chart, KZ_A_LEADER, (kz_box){point.x, point.y, c->at.x, c->at.y});
        kz_add_obstacle(chart, KZ_A_LABEL, box_at(c->at, c->alignment, width));
    }
    return least;
}

/* Places them in their order. Returns the cost, and which fared worst. */
static double reserve_all(kz_chart *chart, kz_callout *all, int count, int *worst) {
    double total = 0, most = 0;
    for (int i = 0; i < count; i++) {
        double cost = reserve(chart, &all[i]);
        *worst = cost > most ? i : *worst;
        most = fmax(most, cost);
        total += cost;
    }
    return total;
}

static void move(kz_callout *all, int from, int to) {
    kz_callout moved = all[from];
    for (int step = to > from ? 1 : -1; from != to; from += step)
        all[from] = all[from + step];
    all[to] = moved;
}

static void add_leaders_end(kz_chart *chart, kz_pixel at) {
    kz_box f = chart->frame;
    kz_chart_vertex(
        chart, KZ_LEADERS, kz_value_at(&chart->plan.x, (at.x - f.left) / (f.right - f.left)),
        kz_value_at(&chart->plan.y, (f.bottom - at.y) / (f.bottom - f.top)), kz_ceiling_look);
}

/* An early label may shut a later one in. So the one that fared worst goes first in the next try,
 * and the tries are then undone back to the best. */
int kz_chart_callouts(kz_chart *chart, kz_callout *all, int count) {
    enum { MOST_TRIES = 24, MOST_WORK = 400 };
    int before = chart->obstacle_count, worst[MOST_TRIES] = {0}, best = 0, tries = 0;
    for (double least = INFINITY; count > 1 && tries < MOST_TRIES && tries * count < MOST_WORK;
         tries++) {
        double cost = reserve_all(chart, all, count, &worst[tries]);
        best = cost < least ? tries : best;
        least = fmin(least, cost);
        chart->obstacle_count = before;
        move(all, worst[tries], 0);
    }
    while (tries > best)
        move(all, 0, worst[--tries]);
    reserve_all(chart, all, count, &worst[0]);
    int left_out = 0;
    for (int i = 0; i < count; i++) {
        const kz_callout *c = &all[i];
        left_out += !c->placed;
        if (c->placed)
            kz_add_label(chart, c->at, c->alignment, c->face, INFINITY, c->text);
        if (c->placed && c->has_leader) {
            add_leaders_end(chart, c->point);
            add_leaders_end(
                chart, (kz_pixel){c->at.x + (c->alignment == KZ_FLUSH_RIGHT ? 2 : -2), c->at.y});
            kz_chart_break(chart, KZ_LEADERS);
        }
    }
    return left_out;
}

void kz_chart_callout(kz_chart *chart, double x, double y, kz_face face, const char *text) {
    kz_chart_callouts(chart, &(kz_callout){kz_chart_pixel(chart, x, y), text, face}, 1);
}
