#include "load/compile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    const kz_toolchain *toolchain;
    const char *source;
    kz_path scratch; /* a folder of this compilation's own */
    kz_path output;  /* in the cache's folder */
    kz_words inputs;
    int aliases;
} compilation;

/* ---- Awkward paths. nvcc passes paths through a shell, which would run what is in them, and no
 * compiler can list a path with a line break. They get a plain name in the scratch folder. ---- */

static bool is_plain(char c, bool is_cuda) {
    return is_cuda ? c >= ' ' && c < 0x7F && !strchr("\"'$`\\,#", c) : !strchr("\n\r\\", c);
}

static bool is_plain_path(const char *path, bool is_cuda) {
    while (*path && is_plain(*path, is_cuda))
        path++;
    return !*path;
}

/* A link that cannot be made is a missing file, which the compiler reports. */
static kz_path plain_name(compilation *c, const char *path) {
    kz_path name = {""};
    if (is_plain_path(path, c->toolchain->is_cuda)) {
        kz_append(name.text, sizeof name.text, "%s", path);
        return name;
    }
    kz_append(name.text, sizeof name.text, "%s/%d-%.100s", c->scratch.text, c->aliases++,
              kz_last_name(path));
    for (char *at = name.text; *at; at++)
        if (!is_plain(*at, true))
            *at = '_';
    return symlink(path, name.text) == 0 ? name : (kz_path){"?"};
}

/* nvcc follows a link that it is given, so it gets a file that includes the source instead. That is
 * named within its own folder, from which its includes are then looked up. */
static kz_path plain_source(compilation *c) {
    bool is_cuda = c->toolchain->is_cuda;
    if (is_plain_path(c->source, is_cuda))
        return plain_name(c, c->source);
    const char *name = kz_last_name(c->source);
    kz_path included = is_plain_path(name, true)
                           ? kz_join(plain_name(c, kz_folder_of(c->source).text).text, name)
                           : plain_name(c, c->source);
    kz_path wrapper = kz_join(c->scratch.text, is_cuda ? "plugin.cu" : "plugin.c");
    char line[PATH_MAX + 16] = "";
    kz_append(line, sizeof line, "#include \"%s\"", included.text);
    kz_write_file(wrapper.text, line);
    return wrapper;
}

/* ---- The two steps ---- */

static void add_input(compilation *c, const char *path) {
    kz_path real;
    if (!kz_starts_with(path, c->scratch.text))
        kz_add_word(&c->inputs, "%s", path);
    else if (realpath(path, real.text) && !kz_starts_with(real.text, c->scratch.text))
        kz_add_word(&c->inputs, "%s", real.text);
}

/* Reads a rule in make's syntax, "plugin: FILE...". */
static kz_status read_inputs(compilation *c, const char *rule) {
    char *text;
    size_t size;
    KZ_TRY(kz_read_file(rule, &text, &size));
    char *word = text, *end = text, *colon = strchr(text, ':');
    for (char *at = colon ? colon + 1 : text + size; *at; at++) {
        if ((at[0] == '\\' && at[1] && strchr(" \t#:", at[1])) || (at[0] == '$' && at[1] == '$')) {
            *end++ = *++at;
        } else if (!strchr(" \t\n", *at) && !(at[0] == '\\' && at[1] == '\n')) {
            *end++ = *at;
        } else if (end > word) {
            *end = '\0';
            add_input(c, word);
            end = word;
        }
    }
    free(text);
    return c->inputs.count ? KZ_OK : kz_fail(KZ_ENVIRONMENT, "the compiler listed no inputs");
}

static kz_status run_compiler(const compilation *c, kz_words *arguments) {
    kz_words command = {0};
    kz_add_words(&command, c->toolchain->compiler.words);
    kz_add_words(&command, c->toolchain->flags.words);
    kz_add_words(&command, arguments->words);
    kz_status status = kz_run_command(command.words, NULL, NULL);
    kz_free_words(&command);
    kz_free_words(arguments);
    if (status == KZ_FAILED)
        return kz_fail(KZ_BAD_INPUT, "%s does not compile: %s", c->source, kz_message());
    return status == KZ_OK ? KZ_OK : KZ_ENVIRONMENT;
}

static kz_status translate(compilation *c, const char *object) {
    kz_path rule = kz_join(c->scratch.text, "plugin.d"), source = plain_source(c);
    kz_words arguments = {0};
    kz_add_words(&arguments, c->toolchain->own_flags.words);
    for (int i = 0; i < c->toolchain->folders.count; i++)
        kz_add_word(&arguments, "-I%s", plain_name(c, c->toolchain->folders.words[i]).text);
    kz_add_words(&arguments, KZ_WORDS("-include", "kzoo/plugin.h", "-MD", "-MT", "plugin", "-MF",
                                      rule.text, "-o", object, "-x",
                                      c->toolchain->is_cuda ? "cu" : "c", "-c", source.text));
    KZ_TRY(run_compiler(c, &arguments));
    return read_inputs(c, rule.text);
}

/* A toolkit need not have every library, so each is named only if its header was included. */
static void add_cuda_libraries(compilation *c, kz_words *arguments) {
    static const char *const libraries[][2] = {{"/cublas_v2.h", "-lcublas"},
                                               {"/cublasLt.h", "-lcublasLt"},
                                               {"/cusolverDn.h", "-lcusolver"},
                                               {"/cuda.h", "-lcuda"}};
    kz_add_words(arguments, KZ_WORDS("-cudart=static", "-Xlinker=--as-needed"));
    for (int i = 0; i < c->inputs.count; i++)
        for (int l = 0; l < KZ_COUNT(libraries); l++)
            if (kz_ends_with(c->inputs.words[i], libraries[l][0]))
                kz_add_word(arguments, "%s", libraries[l][1]);
    kz_add_word(arguments, "-Xlinker=-rpath=%s../lib", kz_toolkit_headers(&c->inputs).text);
}

/* With -Bsymbolic a file uses what it defines, even where the program has the same name. */
static kz_status link_object(compilation *c, const char *object) {
    kz_words arguments = {0};
    kz_path cache = plain_name(c, kz_folder_of(c->output.text).text);
    kz_path output = kz_join(cache.text, kz_last_name(c->output.text));
    kz_add_words(&arguments, KZ_WORDS("-shared", "-Xlinker", "-Bsymbolic", object, "-o",
                                      output.text, "-lm", "-ldl"));
    if (c->toolchain->is_cuda)
        add_cuda_libraries(c, &arguments);
    kz_add_words(&arguments, c->toolchain->own_flags.words);
    return run_compiler(c, &arguments);
}

/* ---- The whole ---- */

static double seconds_of(struct timespec time) {
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return seconds_of(time);
}

/* The inputs are hashed afterwards, so the old code would be kept under the new file's hash. */
static kz_status check_unchanged(const kz_words *inputs, double start) {
    for (int i = 0; i < inputs->count; i++) {
        struct stat facts;
        if (stat(inputs->words[i], &facts) == 0 && seconds_of(facts.st_ctim) > start &&
            seconds_of(facts.st_ctim) <= now())
            return kz_fail(KZ_INTERRUPTED, "%s keeps changing while it is compiled",
                           inputs->words[i]);
    }
    return KZ_OK;
}

static kz_status build(compilation *c, const char *cache, kz_compiled *compiled) {
    kz_path object = kz_join(c->scratch.text, "plugin.o");
    double start = now();
    c->output = kz_join(cache, "kzoo-XXXXXX.part");
    int reserved = mkostemps(c->output.text, strlen(".part"), O_CLOEXEC);
    if (reserved < 0)
        return kz_fail(KZ_ENVIRONMENT, "cannot write to %s: %s", cache, strerror(errno));
    close(reserved);
    KZ_TRY(translate(c, object.text));
    KZ_TRY(link_object(c, object.text));
    KZ_TRY(check_unchanged(&c->inputs, start));
    return kz_keep_compiled(cache, c->toolchain, &c->inputs, c->output.text, compiled);
}

static kz_status build_in_scratch(const kz_toolchain *toolchain, const char *source,
                                  const char *cache, kz_compiled *compiled) {
    const char *temporary = getenv("TMPDIR");
    kz_path real;
    bool usable = temporary && realpath(temporary, real.text) && is_plain_path(real.text, true);
    compilation c = {toolchain, source};
    KZ_TRY(kz_make_scratch(usable ? real.text : "/tmp", "kzoo", &c.scratch));
    kz_status status = build(&c, cache, compiled);
    if (status != KZ_OK)
        unlink(c.output.text);
    kz_remove_tree(c.scratch.text, false);
    kz_free_words(&c.inputs);
    return status;
}

static kz_status compile(const kz_toolchain *toolchain, const char *source,
                         const kz_listener *listener, kz_compiled *compiled) {
    enum { ATTEMPTS = 3 };
    kz_path cache;
    KZ_TRY(kz_find_cache(&cache));
    if (kz_find_compiled(cache.text, toolchain, compiled))
        return KZ_OK;
    kz_tell(listener, "compiling %s", source);
    kz_status status = KZ_INTERRUPTED;
    for (int attempt = 0; attempt < ATTEMPTS && status == KZ_INTERRUPTED; attempt++)
        status = build_in_scratch(toolchain, source, cache.text, compiled);
    return status == KZ_INTERRUPTED ? KZ_ENVIRONMENT : status;
}

kz_status kz_compile(const char *source, bool is_cuda, const kz_listener *listener,
                     kz_compiled *compiled) {
    kz_toolchain toolchain;
    kz_status status = kz_open_toolchain(&toolchain, source, is_cuda);
    if (status == KZ_OK)
        status = compile(&toolchain, source, listener, compiled);
    kz_close_toolchain(&toolchain);
    return status;
}
