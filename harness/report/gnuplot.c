#include "report/gnuplot.h"

#include "support/built.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs gnuplot without the user's settings, and says whether it succeeded. */
static bool run_gnuplot(int input, int output) {
    char *arguments[] = {"gnuplot", "--default-settings", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ) == 0)
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
            continue;
    posix_spawn_file_actions_destroy(&actions);
    return status == 0;
}

bool kz_has_gnuplot(void) {
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool runs = run_gnuplot(nothing, nothing);
    close(nothing);
    return runs;
}

kz_status kz_begin_plot(FILE **input) {
    *input = tmpfile();
    return *input ? KZ_OK
                  : kz_fail(KZ_ENVIRONMENT, "cannot make a temporary file: %s", strerror(errno));
}

/* The quotes keep a cell from ending its block or being a comment, so it may hold none itself.
 * gnuplot reads backslash escapes in data, where an octal one could spell anything. */
void kz_write_cell(FILE *input, const char *text) {
    enum { LONGEST = 200 };
    bool plain = kz_is_plain_text(text);
    fputc('"', input);
    for (int i = 0; text[i] && (i < LONGEST || (plain && (text[i] & 0xC0) == 0x80)); i++) {
        unsigned char c = (unsigned char)text[i];
        if (c == '"' || c == '\\')
            fputs(c == '"' ? "\uFF02" : "\uFF3C", input); /* their full-width twins */
        else
            fputc(plain || (c >= ' ' && c < 0x7F) ? c : '?', input);
    }
    fputs("\"\t", input);
}

static void write_script(FILE *input, const char *name) {
    for (const kz_embedded_file *file = kz_plot_scripts; file->name; file++)
        if (strcmp(file->name, name) == 0)
            fputs(file->text, input);
}

static kz_status cannot_write(const char *path) {
    return kz_fail(KZ_ENVIRONMENT, "cannot write %s: %s", path, strerror(errno));
}

static kz_status render(FILE *input, int output, const char *partial, const char *path) {
    if (output < 0 || fflush(input) != 0 || fseek(input, 0, SEEK_SET) != 0)
        return cannot_write(path);
    if (!run_gnuplot(fileno(input), output))
        return kz_fail(KZ_ENVIRONMENT, "gnuplot could not draw %s", path);
    /* gnuplot does not notice a full disk. One more byte, which both formats ignore, does. */
    return write(output, "\n", 1) == 1 && rename(partial, path) == 0 ? KZ_OK : cannot_write(path);
}

kz_status kz_draw(FILE *input, const char *script, const char *path) {
    fprintf(input, "png = %d\n", strcmp(strrchr(path, '.'), ".png") == 0);
    write_script(input, "common.gp");
    write_script(input, script);
    char partial[PATH_MAX + 32] = "";
    kz_append(partial, sizeof partial, "%s.%d.part", path, (int)getpid());
    int output = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    kz_status status = render(input, output, partial, path);
    if (output >= 0)
        close(output);
    if (status != KZ_OK)
        unlink(partial);
    fclose(input);
    return status;
}
