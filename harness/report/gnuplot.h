/* Running one of the scripts in plots/. Stored text reaches gnuplot as data only, never as part of
 * a command, where it would run backticks. */
#ifndef KZOO_GNUPLOT_H
#define KZOO_GNUPLOT_H

#include <kzoo/base.h>
#include <stdio.h>

bool kz_has_gnuplot(void);

/* Starts a plot's input. The caller then writes its data blocks, and hands it to kz_draw. */
kz_status kz_begin_plot(FILE **input);

/* Writes one tab-separated cell of a data block, such that gnuplot shows it as it is. */
void kz_write_cell(FILE *input, const char *text);

/* Runs common.gp and the script over the input, and closes it. The path's ending picks the format.
 * The picture appears whole or not at all. */
kz_status kz_draw(FILE *input, const char *script, const char *path);

#endif
