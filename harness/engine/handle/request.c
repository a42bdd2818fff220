#include "handle/request.h"

#include <ctype.h>

static kz_status read_query(const kz_request *request, kz_query *query) {
    for (const char *const *word = request->selection; word && *word; word++)
        KZ_TRY(kz_query_add(query, *word));
    for (const char *const *word = request->except; word && *word; word++)
        KZ_TRY(kz_query_except(query, *word));
    return KZ_OK;
}

static kz_status read_device(const char *text, int *device) {
    double number = KZ_DEFAULT_DEVICE;
    if (text && isdigit((unsigned char)text[0]))
        KZ_TRY(kz_parse_number(&(kz_axis){"--device", .max = 1023}, text, &number));
    else if (text && strcmp(text, "cpu") == 0)
        number = KZ_CPU_INDEX;
    else if (text && strcmp(text, "all") == 0)
        number = KZ_ALL_DEVICES;
    else if (text)
        return kz_fail(KZ_BAD_INPUT, "unknown device '%.100s'; give cpu, all, or a GPU's number",
                       text);
    *device = (int)number;
    return KZ_OK;
}

static kz_status read_names(const kz_request *request, kz_choices *choices) {
    int suite = KZ_NO_SUITE, mode = KZ_COLD, fence = KZ_GUARDED, tool = KZ_NO_SANITIZER;
    const struct {
        const char *option, *text, *const *names;
        int *choice;
    } rows[] = {{"--suite", request->suite, kz_suite_names, &suite},
                {"--mode", request->mode, kz_mode_names, &mode},
                {"--fence", request->fence, kz_fence_names, &fence},
                {"--sanitizer", request->sanitizer, kz_sanitizer_names, &tool}};
    for (int i = 0; i < KZ_COUNT(rows); i++)
        if (rows[i].text)
            KZ_TRY(kz_parse_choice(rows[i].option, rows[i].names, rows[i].text, rows[i].choice));
    choices->suite = (kz_suite)suite;
    choices->mode = (kz_mode)mode;
    choices->placement = (kz_placement)fence;
    choices->sanitizer = (kz_sanitizer_tool)tool;
    return KZ_OK;
}

/* Some choices work on one kind of device only, and so choose it. */
static kz_status reconcile(kz_choices *c, bool in_process) {
    bool sanitized = c->sanitizer != KZ_NO_SANITIZER, fenced = c->placement != KZ_GUARDED;
    if (sanitized && (fenced || in_process))
        return kz_fail(KZ_BAD_INPUT, "--sanitizer contradicts %s",
                       fenced ? "--fence" : "--in-process");
    if (c->require_gpu && c->device == KZ_CPU_INDEX)
        return kz_fail(KZ_BAD_INPUT, "--require-gpu contradicts --device cpu");
    if (fenced || c->sanitizer == KZ_VALGRIND) {
        if (c->require_gpu || (c->device != KZ_DEFAULT_DEVICE && c->device != KZ_CPU_INDEX))
            return kz_fail(KZ_BAD_INPUT, "%s works on the CPU only",
                           fenced ? "--fence" : "--sanitizer valgrind");
        c->device = KZ_CPU_INDEX;
    } else if (sanitized && c->device == KZ_CPU_INDEX) {
        return kz_fail(KZ_ENVIRONMENT,
                       "--sanitizer %s needs a GPU: compute-sanitizer cannot check the CPU, as "
                       "--sanitizer valgrind and --fence do",
                       kz_sanitizer_names[c->sanitizer]);
    } else if (sanitized) {
        c->require_gpu = true;
    }
    c->placement = sanitized ? KZ_BARE : c->placement;
    return KZ_OK;
}

kz_status kz_read_request(const kz_request *request, bool in_process, kz_choices *choices) {
    *choices = (kz_choices){.require_gpu = request->require_gpu};
    if ((unsigned)request->purpose > KZ_PROFILE)
        return kz_fail(KZ_BAD_INPUT, "the purpose is not KZ_CHECK, KZ_BENCH or KZ_PROFILE");
    /* Both are stored, and must read back the same from JSON. */
    if ((request->seed | request->entropy) >> 53)
        return kz_fail(KZ_BAD_INPUT, "--seed and --entropy must be below 2^53");
    if (!(request->timeout >= 0))
        return kz_fail(KZ_BAD_INPUT, "--timeout cannot be %g", request->timeout);
    /* Under either, a time would not be the kernel's own. */
    if (request->purpose != KZ_CHECK && (request->sanitizer || request->fence))
        return kz_fail(KZ_BAD_INPUT, "only a check takes --sanitizer or --fence");
    if (request->purpose != KZ_BENCH && (request->kernels || request->energy))
        return kz_fail(KZ_BAD_INPUT, "only a benchmark takes --kernels or --energy");
    KZ_TRY(read_query(request, &choices->query));
    KZ_TRY(read_device(request->device, &choices->device));
    KZ_TRY(read_names(request, choices));
    return reconcile(choices, in_process);
}
