#include "run/sanitizer.h"

#include "run/sanitizer_log.h"
#include "support/command.h"
#include "support/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *const kz_sanitizer_names[] = {"memcheck",  "racecheck", "initcheck",
                                          "synccheck", "valgrind",  NULL};

/* A finding costs a second run of what is held, so that is kept to a few starts' worth. */
enum { MOST_CASES = 256, MOST_SECONDS = 20 };

typedef struct {
    kz_job job;
    kz_trial_result *results;
    uint64_t tag;
} held_case;

/* One variant on one case. It runs by itself, so that a finding has one owner. */
typedef struct {
    held_case *held;
    int trial;
} launch;

struct kz_sanitizer {
    kz_sanitizer_tool tool;
    kz_runner *runner;
    char program[PATH_MAX];
    kz_path folder, log;
    kz_words wrapper;
    held_case cases[MOST_CASES];
    launch launches[MOST_CASES * KZ_MAX_TRIALS];
    int case_count, launch_count;
    int unsettled; /* the first launch of the current worker */
    int findings;
    double held_since;
};

/* ---- The tool ---- */

static bool lies_in(const char *folders, const char *inside, const char *name, char *path) {
    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s%s/%s", length, folders, inside, name);
        if (length > 0 && access(path, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

static kz_status find_program(kz_sanitizer *s) {
    bool is_cuda = s->tool != KZ_VALGRIND;
    const char *name = is_cuda ? "compute-sanitizer" : "valgrind";
    if (lies_in(getenv("PATH"), "", name, s->program) ||
        (is_cuda && (lies_in(getenv("CUDA_HOME"), "/bin", name, s->program) ||
                     lies_in("/usr/local/cuda", "/bin", name, s->program))))
        return KZ_OK;
    return kz_fail(KZ_ENVIRONMENT, "--sanitizer %s needs %s, which is not on the PATH",
                   kz_sanitizer_names[s->tool], name);
}

/* glibc's loader reads a search path that holds $ORIGIN a word at a time, past its end. Python and
 * NumPy have such paths, so no Python variant could be checked without suppressing that. */
static kz_status add_valgrind_options(kz_sanitizer *s) {
    kz_path rules = kz_join(s->folder.text, "suppressions");
    kz_add_word(&s->wrapper, "--log-file=%s", s->log.text);
    kz_add_word(&s->wrapper, "--suppressions=%s", rules.text);
    kz_add_word(&s->wrapper, "--quiet");
    kz_add_word(&s->wrapper, "--show-error-list=yes"); /* which brings the summary back */
    /* Poison finds undefined values, and messages have padding. */
    kz_add_word(&s->wrapper, "--undef-value-errors=no");
    return kz_write_file(rules.text, "{\nloader\nMemcheck:Addr8\nfun:strncmp\nfun:is_dst\n}");
}

static kz_status prepare_wrapper(kz_sanitizer *s) {
    /* Both tools expand a % in the log's name. */
    const char *temporary = kz_variable("TMPDIR", "/tmp");
    KZ_TRY(kz_make_scratch(strchr(temporary, '%') ? "/tmp" : temporary, "kzoo", &s->folder));
    s->log = kz_join(s->folder.text, "log");
    kz_add_word(&s->wrapper, "%s", s->program);
    if (s->tool == KZ_VALGRIND)
        return add_valgrind_options(s);
    kz_add_words(&s->wrapper,
                 KZ_WORDS("--log-file", s->log.text, "--tool", kz_sanitizer_names[s->tool]));
    /* The harness judges the API's errors, and expects some. Without padding, an overrun could land
     * in the next buffer unseen. */
    if (s->tool == KZ_MEMCHECK)
        kz_add_words(&s->wrapper, KZ_WORDS("--report-api-errors", "no", "--padding", "4096"));
    return KZ_OK;
}

kz_status kz_open_sanitizer(kz_sanitizer_tool tool, kz_runner *runner, kz_sanitizer **opened) {
    kz_sanitizer *s = *opened = calloc(1, sizeof *s);
    if (!s)
        return kz_out_of_memory();
    s->tool = tool;
    s->runner = runner;
    return find_program(s);
}

static void release_cases(kz_sanitizer *s) {
    for (int i = 0; i < s->case_count; i++)
        free(s->cases[i].results);
    s->case_count = s->launch_count = s->unsettled = 0;
}

void kz_end_sanitizing(kz_sanitizer *sanitizer) {
    kz_runner_close(sanitizer->runner);
    sanitizer->runner->recipe.wrapper = NULL;
    kz_free_words(&sanitizer->wrapper);
    kz_remove_tree(sanitizer->folder.text, false);
    sanitizer->folder.text[0] = '\0';
    release_cases(sanitizer);
}

/* Ends the worker, and gives the tool's verdict on all that it did. */
static kz_sanitizer_log end_worker(kz_sanitizer *s) {
    kz_runner_close(s->runner);
    kz_sanitizer_log log = kz_read_sanitizer_log(s->log.text);
    unlink(s->log.text);
    return log;
}

static kz_status refusal(const kz_sanitizer *s, const char *words) {
    if (*s->runner->patience.interrupted)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    return kz_fail(KZ_ENVIRONMENT, "%s cannot check this device: %s", s->program, words);
}

kz_status kz_open_sanitized_device(kz_sanitizer *sanitizer, int device) {
    kz_end_sanitizing(sanitizer);
    KZ_TRY(prepare_wrapper(sanitizer));
    sanitizer->runner->recipe.wrapper = sanitizer->wrapper.words;
    kz_status status = kz_runner_open(sanitizer->runner, device);
    kz_sanitizer_log log = end_worker(sanitizer);
    if (status == KZ_OK && log.clean)
        return KZ_OK;
    return refusal(sanitizer, log.words[0] ? log.words
                              : status     ? kz_message()
                                           : "it gave no verdict");
}

/* ---- Launches ---- */

static kz_trial_result *result_of(const launch *l) {
    return &l->held->results[l->trial];
}

static kz_status hold(void *l, const kz_trial_result *result) {
    *result_of(l) = *result;
    return KZ_OK;
}

/* The tool may not have written yet what it has found, so a lack of alarm proves nothing. */
static kz_status run_launch(kz_sanitizer *s, int index, bool *alarm) {
    launch *l = &s->launches[index];
    kz_job job = l->held->job;
    memset(job.wanted, 0, sizeof job.wanted);
    job.wanted[l->trial] = true;
    KZ_TRY(kz_runner_run(s->runner, &job, (kz_result_sink){hold, l}));
    *alarm = !s->runner->worker.pid || kz_read_sanitizer_log(s->log.text).words[0];
    return KZ_OK;
}

static kz_status charge(kz_sanitizer *s, int index, const kz_sanitizer_log *log, const char *note) {
    kz_trial_result *result = result_of(&s->launches[index]);
    bool is_lost = result->verdict == KZ_CRASH || result->verdict == KZ_TIMEOUT;
    if (!is_lost && !log->concluded && !log->words[0])
        return refusal(s, "it gave no verdict");
    s->findings++;
    if (is_lost && !log->words[0])
        return KZ_OK;
    result->verdict = result->verdict == KZ_TIMEOUT ? KZ_TIMEOUT : KZ_FAIL;
    snprintf(result->findings.detail, sizeof result->findings.detail, "%s: %s%s",
             kz_sanitizer_names[s->tool], log->words[0] ? log->words : "found errors", note);
    return KZ_OK;
}

static kz_status run_again(kz_sanitizer *s, int begin, int end);

/* Launches [begin, end) are what the current worker has run. */
static kz_status settle(kz_sanitizer *s, int begin, int end, bool alarm) {
    kz_sanitizer_log log = end_worker(s);
    if (log.clean || begin == end)
        return KZ_OK;
    if (end - begin == 1)
        return charge(s, begin, &log, "");
    int middle = alarm ? end - 1 : (begin + end) / 2, findings = s->findings;
    KZ_TRY(run_again(s, middle, end));
    KZ_TRY(run_again(s, begin, middle));
    return s->findings > findings
               ? KZ_OK
               : charge(s, end - 1, &log, "; this launch or one before it, and none did it alone");
}

static kz_status run_again(kz_sanitizer *s, int begin, int end) {
    for (int i = begin; i < end; i++) {
        bool alarm;
        KZ_TRY(run_launch(s, i, &alarm));
        if (alarm || i + 1 == end) {
            KZ_TRY(settle(s, begin, i + 1, alarm));
            begin = i + 1;
        }
    }
    return KZ_OK;
}

kz_status kz_settle_sanitized(kz_sanitizer *sanitizer, kz_case_sink sink) {
    kz_status status = settle(sanitizer, sanitizer->unsettled, sanitizer->launch_count, false);
    for (int i = 0; i < sanitizer->case_count && status == KZ_OK; i++) {
        const held_case *held = &sanitizer->cases[i];
        status = sink.take(sink.closure, &held->job, held->results, held->tag);
    }
    release_cases(sanitizer);
    return status;
}

kz_status kz_run_sanitized(kz_sanitizer *sanitizer, const kz_job *job, uint64_t tag,
                           kz_case_sink sink) {
    kz_sanitizer *s = sanitizer;
    if (s->case_count == 0)
        s->held_since = kz_seconds();
    held_case *held = &s->cases[s->case_count++];
    *held = (held_case){*job, calloc((size_t)job->trials.count, sizeof(kz_trial_result)), tag};
    if (!held->results)
        return kz_out_of_memory();
    for (int i = 0; i < job->trials.count; i++) {
        if (!job->wanted[i])
            continue;
        bool alarm;
        s->launches[s->launch_count++] = (launch){held, i};
        KZ_TRY(run_launch(s, s->launch_count - 1, &alarm));
        if (alarm) {
            KZ_TRY(settle(s, s->unsettled, s->launch_count, true));
            s->unsettled = s->launch_count;
        }
    }
    bool is_due = s->unsettled == s->launch_count || s->case_count == MOST_CASES ||
                  kz_seconds() - s->held_since > MOST_SECONDS;
    return is_due ? kz_settle_sanitized(s, sink) : KZ_OK;
}
