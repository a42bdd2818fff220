#include "load/toolchain.h"

#include "load/hashes.h"
#include "support/built.h"
#include "support/files.h"

#include <dirent.h>
#include <kzoo/harness.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The compiler and its flags ---- */

static kz_status ask(const kz_words *program, const char *question, char **answer) {
    kz_words command = {0};
    kz_add_words(&command, program->words);
    kz_add_word(&command, "%s", question);
    kz_status status = kz_run_command(command.words, answer, NULL);
    kz_free_words(&command);
    return status;
}

static kz_status hash_version(uint64_t *hash, const kz_words *program) {
    char *version;
    KZ_TRY(ask(program, "--version", &version));
    kz_hash_text(hash, version);
    free(version);
    return KZ_OK;
}

static kz_status find_cc(kz_toolchain *t) {
    kz_add_variable(&t->compiler, "CC", "cc");
    if (hash_version(&t->key, &t->compiler) != KZ_OK)
        return kz_fail(KZ_ENVIRONMENT, "a .c file needs a C compiler, which CC may name: %s",
                       kz_message());
    kz_add_words(&t->flags, kz_c_flags);
    kz_add_variable(&t->own_flags, "KZOO_CFLAGS", "");
    return KZ_OK;
}

/* Looks where the build does. */
static kz_status find_nvcc_program(kz_toolchain *t) {
    const char *home = getenv("CUDA_HOME");
    kz_path in_home = kz_join(home ? home : "", "bin/nvcc");
    kz_add_variable(&t->compiler, "NVCC", "");
    if (t->compiler.count)
        return hash_version(&t->key, &t->compiler);
    const char *const places[] = {home ? in_home.text : "nvcc", "nvcc", "/usr/local/cuda/bin/nvcc"};
    for (int i = 0; i < KZ_COUNT(places); i++) {
        kz_add_word(&t->compiler, "%s", places[i]);
        if (hash_version(&t->key, &t->compiler) == KZ_OK)
            return KZ_OK;
        kz_drop_last_word(&t->compiler);
    }
    return kz_fail(KZ_ENVIRONMENT, "it is not on the PATH");
}

static bool names_an_architecture(const kz_words *flags) {
    static const char *const starts[] = {"-arch", "-gencode", "--gpu-arch", "--generate-code"};
    for (int i = 0; i < flags->count; i++)
        for (int s = 0; s < KZ_COUNT(starts); s++)
            if (kz_starts_with(flags->words[i], starts[s]))
                return true;
    return false;
}

/* The GPUs are those of this build, less any that an older toolkit does not know. */
static kz_status find_nvcc(kz_toolchain *t) {
    static const char gencode[] = "-gencode=arch=compute_";
    char *known;
    if (!kz_cuda_flags[0])
        return kz_fail(KZ_ENVIRONMENT, "a .cu file needs a kzoo that was built with CUDA");
    if (find_nvcc_program(t) != KZ_OK || ask(&t->compiler, "--list-gpu-code", &known) != KZ_OK)
        return kz_fail(KZ_ENVIRONMENT, "a .cu file needs nvcc, which NVCC may name: %s",
                       kz_message());
    kz_add_variable(&t->own_flags, "KZOO_NVCCFLAGS", "");
    for (const char *const *flag = kz_cuda_flags; *flag; flag++)
        if (!kz_starts_with(*flag, gencode) ||
            (!names_an_architecture(&t->own_flags) &&
             strstr(known, kz_format("sm_%ld\n", strtol(*flag + strlen(gencode), NULL, 10)).text)))
            kz_add_word(&t->flags, "%s", *flag);
    free(known);
    /* nvcc will say so if it lacks its host compiler. */
    kz_words host = {0};
    kz_add_variable(&host, "NVCC_CCBIN", "gcc");
    hash_version(&t->key, &host);
    kz_free_words(&host);
    return KZ_OK;
}

/* ---- The include path ---- */

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void add_folder(kz_words *folders, const char *folder) {
    if (access(kz_join(folder, ".").text, X_OK) == 0 && !kz_has_word(folders, folder))
        kz_add_word(folders, "%s", folder);
}

/* The deepest come first, so that "../../NAME.h" is found inside the folder before outside it. */
static void add_with_subfolders(kz_words *folders, const char *folder) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        add_with_subfolders(folders, kz_join(folder, entries[i]->d_name).text);
        free(entries[i]);
    }
    free(entries);
    add_folder(folders, folder);
}

/* Of the op whose arguments the text mentions first, or failing that whose name. */
static const char *family_of(const char *text) {
    const char *family = NULL, *first = NULL;
    for (int bare = 0; bare < 2 && !family; bare++)
        for (int o = 0; o < kz_zoo.op_count; o++) {
            const kz_op *op = kz_zoo.ops[o];
            const char *at = strstr(text, bare ? op->name : kz_format("kz_%s_args", op->name).text);
            if (at && (!first || at < first)) {
                first = at;
                family = op->family;
            }
        }
    return family;
}

/* A file sees what it would see from anywhere in its family's folder, and the other
 * families' main headers. Their private ones share names. */
static kz_status find_folders(kz_toolchain *t, const char *source) {
    char headers[PATH_MAX], *text;
    KZ_TRY(kz_installed_path("include/kzoo", headers));
    KZ_TRY(kz_read_file(source, &text, NULL));
    const char *family = family_of(text);
    free(text);
    kz_path zoo = kz_join(headers, "zoo");
    add_folder(&t->folders, kz_folder_of(headers).text);
    if (family)
        add_with_subfolders(&t->folders, kz_join(zoo.text, family).text);
    add_folder(&t->folders, kz_join(headers, "reference").text);
    add_folder(&t->folders, kz_folder_of(source).text);
    add_folder(&t->folders, headers);
    return KZ_OK;
}

/* ---- The whole ---- */

static void hash_words(uint64_t *hash, const kz_words *list) {
    for (int i = 0; i < list->count; i++)
        kz_hash_text(hash, list->words[i]);
}

/* A whole path says where the checkout lies, and the headers found through it are hashed anyway. */
static void hash_own_flags(uint64_t *hash, const kz_words *flags) {
    static const char *const options[] = {"-I",       "-L",         "-isystem",    "-iquote",
                                          "-include", "-idirafter", "-Wl,-rpath,", "-Wl,-rpath="};
    for (int i = 0; i < flags->count; i++) {
        const char *flag = flags->words[i], *kept = flag;
        for (int o = 0; o < KZ_COUNT(options); o++)
            if ((kz_starts_with(flag, options[o]) && flag[strlen(options[o])] == '/') ||
                (i > 0 && strcmp(flags->words[i - 1], options[o]) == 0 && flag[0] == '/'))
                kept = options[o];
        kz_hash_text(hash, kept);
    }
}

kz_status kz_open_toolchain(kz_toolchain *t, const char *source, bool is_cuda) {
    /* What the compilers read from the environment. */
    static const char *const variables[] = {
        "CPATH",        "C_INCLUDE_PATH",    "CPLUS_INCLUDE_PATH",
        "LIBRARY_PATH", "NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"};
    *t = (kz_toolchain){is_cuda};
    KZ_TRY(is_cuda ? find_nvcc(t) : find_cc(t));
    KZ_TRY(find_folders(t, source));
    hash_words(&t->flags_hash, &t->flags);
    hash_own_flags(&t->flags_hash, &t->own_flags);
    hash_words(&t->key, &t->own_flags);
    kz_hash_bytes(&t->key, &t->flags_hash, sizeof t->flags_hash);
    hash_words(&t->key, &t->compiler);
    hash_words(&t->key, &t->folders);
    kz_hash_text(&t->key, source);
    for (int i = 0; i < KZ_COUNT(variables); i++)
        kz_hash_text(&t->key, kz_variable(variables[i], ""));
    return KZ_OK;
}

void kz_close_toolchain(kz_toolchain *t) {
    kz_free_words(&t->compiler);
    kz_free_words(&t->flags);
    kz_free_words(&t->own_flags);
    kz_free_words(&t->folders);
}
