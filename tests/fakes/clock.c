/* A monotonic clock that moves only when a test moves it, for LD_PRELOAD. It shows as many
 * milliseconds as the file `clock` has bytes, so that every process in a folder shares it. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long milliseconds(void) {
    struct stat file;
    return stat("clock", &file) == 0 ? file.st_size : 0;
}

int advance_clock(long by_milliseconds) {
    return truncate("clock", milliseconds() + by_milliseconds);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp) {
    if (clock_id != CLOCK_MONOTONIC)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    long now = milliseconds();
    *tp = (struct timespec){now / 1000, now % 1000 * 1000000};
    return 0;
}
