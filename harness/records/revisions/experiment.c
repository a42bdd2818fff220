#include "revisions/experiment.h"

#include "revisions/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- The experiment ---- */

static bool means_peers(const char *file) {
    return strcmp(file, "peers") == 0;
}

kz_status kz_open_experiment(kz_experiment *e) {
    kz_words own = {0};
    bool has_python = false;
    for (int i = 0; i < e->files.count; i++) {
        has_python |= kz_ends_with(e->files.words[i], ".py");
        if (!means_peers(e->files.words[i]) && !e->program)
            kz_add_word(&own, "%s", e->files.words[i]);
    }
    kz_status status = kz_find_repository(&own, &e->top);
    kz_free_words(&own);
    KZ_TRY(status);
    if (has_python)
        kz_find_python_folders(&e->python_folders);
    if (!realpath("/proc/self/exe", e->own_program.text))
        return kz_fail(KZ_ENVIRONMENT, "cannot tell where this program lies");
    kz_path temporary = kz_locate(kz_join(kz_variable("TMPDIR", "/tmp"), ".").text);
    return kz_make_scratch(temporary.text, "kzoo-revisions", &e->scratch);
}

void kz_close_experiment(kz_experiment *e) {
    kz_remove_tree(e->scratch.text, true);
    kz_close_database(&e->db);
    kz_free_words(&e->files);
    kz_free_words(&e->arguments);
    kz_free_words(&e->python_folders);
}

kz_path kz_scratch_name(kz_experiment *e, const char *suffix) {
    return kz_join(e->scratch.text, kz_format("%d%s", e->names_used++, suffix).text);
}

/* ---- Running a revision's kzoo ---- */

typedef struct {
    int exit_status;
    char *output, *errors;
} outcome;

static void free_outcome(outcome *o) {
    free(o->output);
    free(o->errors);
}

static kz_status run_kzoo(const kz_experiment *e, const kz_revision_tree *tree, const char *name,
                          const kz_words *arguments, outcome *o) {
    kz_path output = kz_join(e->scratch.text, "output"),
            errors = kz_join(e->scratch.text, "errors");
    kz_words command = {0};
    kz_add_words(&command, KZ_WORDS(tree->program.text, name, "--json"));
    kz_add_words(&command, tree->loads.words);
    kz_add_words(&command, arguments->words);
    kz_status status =
        kz_run_process((kz_process){command.words, &tree->settings, NULL, output.text, errors.text},
                       &o->exit_status);
    kz_free_words(&command);
    KZ_TRY(status);
    KZ_TRY(kz_read_file(output.text, &o->output, NULL));
    return kz_read_file(errors.text, &o->errors, NULL);
}

static kz_status report_failure(const kz_experiment *e, const kz_revision_tree *tree,
                                const outcome *o, bool is_machines, const char *what) {
    fputs(o->errors, e->log);
    return kz_fail(is_machines && o->exit_status == KZ_ENVIRONMENT ? KZ_ENVIRONMENT
                                                                   : KZ_UNSUPPORTED,
                   "%s %s: kzoo ended with status %d", tree->commit.title, what, o->exit_status);
}

kz_status kz_bench_tree(kz_experiment *e, const kz_revision_tree *tree, const char *role,
                        const char *db) {
    kz_words arguments = {0};
    if (!e->program) /* the built-in variants are the same in every revision */
        kz_add_word(&arguments, "--only-loaded");
    kz_add_words(&arguments, e->arguments.words);
    kz_add_word(&arguments, "--label=compare:%s%s%s", role, e->label ? ":" : "",
                e->label ? e->label : "");
    kz_add_words(&arguments, KZ_WORDS("--db", db));
    outcome o = {0};
    kz_status status = run_kzoo(e, tree, "bench", &arguments, &o);
    if (status == KZ_OK && o.exit_status != KZ_OK) {
        bool has_results = o.output[0] != '\0';
        bool all_skipped =
            o.exit_status == KZ_ENVIRONMENT && strstr(o.errors, "every case was skipped");
        if (!has_results || (o.exit_status != KZ_FAILED && !all_skipped))
            status = report_failure(e, tree, &o, true, "cannot be measured");
    }
    e->has_measured |= status == KZ_OK;
    free_outcome(&o);
    kz_free_words(&arguments);
    return status;
}

/* ---- Preparing one ---- */

/* The revision's own copy of a path; the path itself if it lies outside the repository. */
static kz_path path_in(const kz_experiment *e, const kz_revision_tree *tree, const char *path) {
    kz_path located = kz_locate(path), real;
    const char *relative = kz_path_within(e->top.text, located.text);
    if (!relative && realpath(path, real.text))
        relative = kz_path_within(e->top.text, real.text);
    return relative ? kz_join(tree->root.text, relative) : located;
}

static kz_status check_out(kz_experiment *e, kz_revision_tree *tree) {
    if (!e->keep)
        tree->scratch = kz_scratch_name(e, "");
    kz_path parent = e->keep ? kz_locate(kz_join(e->keep, tree->commit.id).text) : tree->scratch;
    /* The folder's name may be part of a header's or a module's. */
    tree->root = kz_join(parent.text, kz_last_name(e->top.text));
    return kz_check_out(e->top.text, tree->commit.id, tree->root.text, e->listener);
}

static kz_status build(const kz_experiment *e, const kz_revision_tree *tree) {
    kz_tell(e->listener, "building %s", tree->commit.title);
    kz_path folder = path_in(e, tree, ".");
    KZ_TRY(kz_make_folders(folder.text));
    if (!kz_path_within(tree->root.text, folder.text))
        folder = tree->root;
    int exit_status;
    KZ_TRY(kz_run_process(
        (kz_process){KZ_WORDS("/bin/sh", "-c", e->build), &tree->settings, folder.text},
        &exit_status));
    return exit_status ? kz_fail(KZ_UNSUPPORTED, "%s does not build: --build ended with status %d",
                                 tree->commit.title, exit_status)
                       : KZ_OK;
}

static kz_status find_files(const kz_experiment *e, kz_revision_tree *tree) {
    int found = 0;
    const char *missing = NULL;
    for (int i = 0; i < e->files.count; i++) {
        const char *file = e->files.words[i];
        kz_path path = path_in(e, tree, file);
        bool exists = access(path.text, F_OK) == 0;
        /* Two builds of kzoo may be tried on a file that belongs to neither. */
        if (means_peers(file) || (!exists && e->program)) {
            kz_add_word(&tree->loads, "--load=%s", file);
        } else if (exists) {
            kz_add_word(&tree->loads, "--load=%s", path.text);
            found += kz_path_within(tree->root.text, path.text) != NULL;
        } else if (e->needs_all_files || !tree->commit.id[0]) {
            return kz_fail(KZ_UNSUPPORTED, "%s lacks %s", tree->commit.title, file);
        } else {
            kz_tell(e->listener, "%s lacks %s", tree->commit.title, file);
            missing = file;
        }
    }
    return missing && !found
               ? kz_fail(KZ_UNSUPPORTED, "%s has none of the files to load", tree->commit.title)
               : KZ_OK;
}

/* Compiles them too, so that no compiler runs between two timings. */
static kz_status load_files(const kz_experiment *e, const kz_revision_tree *tree) {
    outcome o = {0};
    kz_status status = run_kzoo(e, tree, "list", &(kz_words){0}, &o);
    if (status == KZ_OK && o.exit_status != 0)
        status = report_failure(e, tree, &o, !e->has_measured, "does not build or load");
    free_outcome(&o);
    return status;
}

kz_status kz_prepare_tree(kz_experiment *e, const kz_named_commit *commit, kz_revision_tree *tree) {
    *tree = (kz_revision_tree){.commit = {"", "the working tree"}, .root = e->top};
    if (commit) {
        tree->commit = *commit;
        KZ_TRY(check_out(e, tree));
    }
    kz_add_word(&tree->settings, "KZOO_REVISION=%s", tree->commit.id);
    kz_add_word(&tree->settings, "PYTHONDONTWRITEBYTECODE=1"); /* it would litter the checkout */
    if (e->build)
        KZ_TRY(build(e, tree));
    if (commit)
        kz_redirect_search_paths(e->top.text, tree->root.text, &e->python_folders, &tree->settings);
    const char *program = commit && e->base_program ? e->base_program : e->program;
    tree->program = program ? path_in(e, tree, program) : e->own_program;
    if (commit && program && !kz_path_within(tree->root.text, tree->program.text))
        return kz_fail(KZ_BAD_INPUT, "%s lies outside %s, so a commit has none of its own", program,
                       e->top.text);
    KZ_TRY(find_files(e, tree));
    return e->files.count ? load_files(e, tree) : KZ_OK;
}

void kz_discard_tree(kz_revision_tree *tree) {
    kz_remove_tree(tree->scratch.text, true);
    kz_free_words(&tree->settings);
    kz_free_words(&tree->loads);
    *tree = (kz_revision_tree){0};
}
