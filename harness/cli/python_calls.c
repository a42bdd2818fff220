/* What kzoo.check and kzoo.bench have in place of a command: a run into the store, whose rows go
 * back to Python as JSON. python/kzoo/call/library.py declares these functions. */
#include "handle/payloads.h"
#include "model/axes.h"
#include "store/record.h"

#include <stdlib.h>

typedef struct {
    kz_database db;
    kz_run_tags tags;
    int64_t run_id;
    void (*take_row)(const char *json);
    kz_result result;
    bool has_ended;
} call;

static kz_status begin_run(void *closure, const kz_run *run) {
    call *c = closure;
    return kz_store_run(&c->db, run, &c->tags, &c->run_id);
}

static kz_status take_result(void *closure, const kz_result *result) {
    call *c = closure;
    int64_t id;
    char *json = NULL;
    size_t size;
    c->result = *result;
    c->result.repeat[0] = '\0'; /* no command line repeats a call */
    KZ_TRY(kz_store_result(&c->db, c->run_id, &c->result, &id));
    FILE *out = open_memstream(&json, &size);
    if (!out)
        return kz_out_of_memory();
    kz_status status = kz_print_result(&c->db, id, out);
    if (fclose(out) != 0)
        status = kz_out_of_memory();
    if (status == KZ_OK)
        c->take_row(json);
    free(json);
    return status;
}

static kz_status end_run(void *closure, const kz_run *run) {
    call *c = closure;
    KZ_TRY(kz_finish_run(&c->db, c->run_id));
    c->has_ended = true;
    return KZ_OK;
}

/* Runs the adopted payload's one case. Without a `path`, the store is in memory. KZ_OK means that
 * the run came to its end, whatever the verdicts. */
kz_status kz_run_call(kz_harness *harness, bool timed, const char *device, double timeout,
                      const char *path, const char *label, void (*take_row)(const char *json)) {
    kz_request request = {
        sizeof request, timed ? KZ_BENCH : KZ_CHECK, .device = device, .suite = "quick",
        .seed = 1,      .timeout = timeout,          .recorded = path};
    call c = {.tags = {.command = timed ? "bench" : "check", .label = label}, .take_row = take_row};
    kz_plan *plan;
    KZ_TRY(kz_check_label("`label`", label));
    KZ_TRY(kz_harness_plan(harness, &request, &plan));
    kz_status status = kz_open_database(&c.db, path, KZ_TO_CREATE);
    if (status == KZ_OK)
        status = kz_harness_run(plan, &(kz_sink){begin_run, take_result, NULL, end_run, &c}, NULL);
    kz_plan_free(plan);
    kz_close_database(&c.db);
    return c.has_ended ? KZ_OK : status;
}

/* Such an op's history is not to be mixed with a call's. */
bool kz_is_in_zoo(const char *op) {
    return kz_find_op(&kz_zoo, op);
}

/* Of the structs that Python mirrors. A package from another release has other sizes. */
const int64_t kz_mirrored_sizes[] = {sizeof(kz_python_host), sizeof(kz_python_variant),
                                     sizeof(kz_python_op), sizeof(kz_python_signature)};
