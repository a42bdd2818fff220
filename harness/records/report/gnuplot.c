#include "report/gnuplot.h"

#include "support/built.h"
#include "support/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs the script without the user's settings. Inside the folder, gnuplot never sees its name. The
 * script is a file because gnuplot reads its standard input a byte at a time. */
static pid_t start_gnuplot(const char *script, int folder) {
    char *arguments[] = {"gnuplot", "--default-settings", (char *)script, NULL};
    pid_t child = fork();
    if (child == 0) {
        /* The scripts are UTF-8, and gnuplot warns of each chart in a locale that is not. */
        setenv("LC_ALL", "C.UTF-8", 1);
        if (folder < 0 || fchdir(folder) == 0)
            execvp(arguments[0], arguments);
        _exit(127);
    }
    return child;
}

static bool succeeds(pid_t child) {
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

bool kz_has_gnuplot(void) {
    return succeeds(start_gnuplot("/dev/null", -1));
}

const char *kz_plot_file(const char *name) {
    for (const kz_embedded_file *file = kz_plot_scripts; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file->text;
    return "";
}

static kz_word script_name(int plotter) {
    return kz_format("queue-%d.gp", plotter);
}

kz_status kz_queue_plot(kz_plot_queue *queue, const kz_folder *folder, const char *input,
                        const char *name, bool with_png) {
    enum { WORTH_A_PROCESS = 16 };
    int plotter = (int)(queue->queued++ / WORTH_A_PROCESS % KZ_MAX_PLOTTERS);
    if (!queue->scripts[plotter])
        queue->scripts[plotter] = kz_open_draft(folder, script_name(plotter).text);
    FILE *script = queue->scripts[plotter];
    if (script)
        fputs(input, script);
    for (int png = 0; png <= with_png && script; png++)
        fprintf(script, "name = '%s'\npng = %d\n%s", name, png, kz_plot_file("chart.gp"));
    return script && !ferror(script) ? KZ_OK : kz_cannot_write(folder, script_name(plotter).text);
}

/* Where `mark` starts among the file's last bytes, or -1. */
static off_t find_ending(int file, const char *mark) {
    char tail[16];
    off_t start = lseek(file, -(off_t)sizeof tail, SEEK_END);
    if (start < 0 || read(file, tail, sizeof tail) != sizeof tail)
        return -1;
    const char *found = memmem(tail, sizeof tail, mark, strlen(mark));
    return found ? start + (found - tail) : -1;
}

/* gnuplot does not notice a full disk, so each picture must be seen to end. An SVG then gets the
 * styles that let it follow a dark page. */
static kz_status finish_picture(const kz_folder *folder, const char *name, void *unused) {
    const char *format = strrchr(name, '.');
    bool svg = format && strcmp(format, ".svg") == 0;
    if (!svg && !(format && strcmp(format, ".png") == 0))
        return KZ_OK;
    int file = openat(folder->draft, name, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return kz_cannot_write(folder, name);
    off_t end = find_ending(file, svg ? "</svg>" : "IEND");
    kz_status status = KZ_OK;
    if (end < 0)
        status = kz_fail(KZ_ENVIRONMENT, "gnuplot did not finish %s/%s; is the disk full?",
                         folder->path, name);
    else if (svg && (lseek(file, end, SEEK_SET) < 0 ||
                     dprintf(file, "<style>\n%s</style>\n</svg>\n", kz_plot_file("chart.css")) < 0))
        status = kz_cannot_write(folder, name);
    if (close(file) != 0 && status == KZ_OK)
        status = kz_cannot_write(folder, name);
    return status;
}

kz_status kz_draw_queue(kz_plot_queue *queue, const kz_folder *folder) {
    pid_t children[KZ_MAX_PLOTTERS];
    int count = 0;
    for (; count < KZ_MAX_PLOTTERS && queue->scripts[count]; count++)
        if (fflush(queue->scripts[count]) != 0)
            return kz_cannot_write(folder, script_name(count).text);
    for (int i = 0; i < count; i++)
        children[i] = start_gnuplot(script_name(i).text, folder->draft);
    bool drawn = true;
    for (int i = 0; i < count; i++)
        drawn &= succeeds(children[i]);
    kz_free_queue(queue);
    for (int i = 0; i < count; i++)
        unlinkat(folder->draft, script_name(i).text, 0);
    if (kz_interrupted)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    if (!drawn)
        return kz_fail(KZ_ENVIRONMENT, "gnuplot could not draw the charts for %s", folder->path);
    return kz_visit_drafts(folder, finish_picture, NULL);
}

void kz_free_queue(kz_plot_queue *queue) {
    for (int i = 0; i < KZ_MAX_PLOTTERS; i++)
        if (queue->scripts[i])
            fclose(queue->scripts[i]);
    *queue = (kz_plot_queue){0};
}
