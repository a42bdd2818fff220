/* Running gnuplot. It takes far longer to start than to draw a chart, so the charts are queued, and
 * a few processes draw them all. */
#ifndef KZOO_GNUPLOT_H
#define KZOO_GNUPLOT_H

#include "report/folder.h"

#include <stdio.h>

enum { KZ_MAX_PLOTTERS = 4 };

/* Starts zeroed. */
typedef struct {
    FILE *scripts[KZ_MAX_PLOTTERS];
    int64_t queued;
} kz_plot_queue;

bool kz_has_gnuplot(void);

/* A file of plots/, as built into the program. */
const char *kz_plot_file(const char *name);

/* `input` sets what plots/chart.gp asks for. `name` is the program's own, and has no ending. */
kz_status kz_queue_plot(kz_plot_queue *queue, const kz_folder *folder, const char *input,
                        const char *name, bool with_png);

/* Draws the queue among the folder's drafts. */
kz_status kz_draw_queue(kz_plot_queue *queue, const kz_folder *folder);
void kz_free_queue(kz_plot_queue *queue);

#endif
