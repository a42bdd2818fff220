/* handle_files SCENARIO FILE...: gives a handle variants from sources, scripts and libraries. */
#include "scenarios.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

static kz_status check_swiglu(kz_harness *harness, const char *pattern) {
    return run_request(harness,
                       (kz_request){.selection = WORDS(pattern, "rows=2", "cols=9", "dtype=f32")});
}

/* The files are: a right variant `mine`, a wrong one of that name, and a script with `script`. The
 * workers are the installed program. */
static void files_are_loaded(void) {
    const char *good = arguments[2], *bad = arguments[3], *script = arguments[4];
    kz_harness *a, *b;
    OK(kz_harness_open(NULL, &a));
    OK(kz_harness_open(NULL, &b));
    REFUSED(kz_harness_load(a, WORDS(script, bad, good)), "taken");
    REQUIRE(kz_harness_registry(a)->variant_count == kz_zoo.variant_count);
    OK(kz_harness_load(a, WORDS(script)));
    REFUSED(kz_harness_load(a, WORDS(bad, good)), "taken");
    OK(kz_harness_load(a, WORDS(good)));
    OK(kz_harness_load(b, WORDS(bad)));
    REQUIRE(check_swiglu(b, "swiglu_fwd/mine") == KZ_FAILED && strstr(last.repeat, bad));
    OK(check_swiglu(a, "swiglu_fwd/mine"));
    OK(check_swiglu(a, "swiglu_fwd/script"));
    kz_harness_close(a);
    kz_harness_close(b);
    a = open_with(NULL);
    REFUSED(kz_harness_load(a, WORDS(script)), "a handle for each kind");
    OK(check(a, "invert/right"));
    kz_harness_close(a);
}

static void a_shared_library_is_found(void) {
    kz_harness *harness;
    void *library = dlopen(arguments[2], RTLD_NOW);
    REQUIRE(library && chdir("/") == 0);
    OK(kz_harness_open(NULL, &harness));
    OK(kz_harness_add_variant(harness, dlsym(library, "kz_variant_swiglu_fwd_mine")));
    OK(check_swiglu(harness, "swiglu_fwd/mine"));
    kz_harness_close(harness);
}

/* The files are two builds of one library. The first must outlive its handle. */
static void a_rebuilt_library_is_refused(void) {
    kz_harness *harness;
    OK(kz_harness_open(NULL, &harness));
    OK(kz_harness_load(harness, WORDS(arguments[2])));
    kz_harness_close(harness);
    void *library = dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD);
    REQUIRE(library && rename(arguments[3], arguments[2]) == 0);
    OK(kz_harness_open(NULL, &harness));
    REFUSED(kz_harness_load(harness, WORDS(arguments[2])), "has been replaced");
    REFUSED(kz_harness_add_variant(harness, dlsym(library, "kz_variant_swiglu_fwd_mine")),
            "has been replaced");
    kz_harness_close(harness);
}

/* The file is a right variant `mine`, which is not yet compiled. */
static void streams_may_be_closed(void) {
    kz_harness *harness;
    int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 10);
    for (int stream = 0; stream <= 2; stream++)
        close(stream);
    bool works = kz_harness_open(NULL, &harness) == KZ_OK &&
                 kz_harness_load(harness, WORDS(arguments[2])) == KZ_OK &&
                 check_swiglu(harness, "swiglu_fwd/mine") == KZ_OK;
    for (int stream = 0; stream <= 2; stream++)
        works = works && write(stream, "a line of the log\n", 18) < 0;
    dup2(out, STDOUT_FILENO);
    REQUIRE(works);
    kz_harness_close(harness);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        SCENARIO(files_are_loaded),
        SCENARIO(a_shared_library_is_found),
        SCENARIO(streams_may_be_closed),
        SCENARIO(a_rebuilt_library_is_refused),
    };
    return play(argc, argv, scenarios, KZ_COUNT(scenarios));
}
