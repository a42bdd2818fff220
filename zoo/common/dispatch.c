/* libkzoo's dispatcher: picks the variant of the highest rank for a call. It runs that with the
 * caller's knobs, or else what the tuning table has in its place, or else its default knobs. */
#include <kzoo/tuned.h>

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

typedef struct {
    _Alignas(max_align_t) unsigned char args[KZ_MAX_ARGS_SIZE];
    kz_context context;
    int64_t knobs[KZ_MAX_KNOBS];
    const kz_variant *variant;
    int64_t ranked_workspace; /* if the table has replaced that variant, and else 0 */
} call;

typedef struct {
    bool any_workspace, by_rank;
} terms;

/* The knobs of the variant that this thread is in, and of the one that the harness is in. A context
 * that holds either comes from a variant which calls another op. Such a call gets the defaults, as
 * it did when that variant was verified. */
static _Thread_local const int64_t *outer_knobs;
static const int64_t *lent_knobs;

void kz_lend_knobs(const int64_t *knobs) {
    lent_knobs = knobs;
}

static kz_table table;

static void load_table(void) {
    char path[KZ_TABLE_PATH_SIZE];
    table = kz_load_table(kz_find_table(path) ? path : NULL);
}

/* Copies a struct that starts with its own size, as an older or newer caller laid it out. */
static kz_status resize(void *ours, size_t our_size, const void *theirs, const char *what) {
    size_t their_size = 0;
    if (theirs)
        memcpy(&their_size, theirs, sizeof their_size);
    if (their_size < sizeof their_size)
        return kz_fail(KZ_BAD_INPUT, "the %s's `size` must be its sizeof", what);
    for (size_t i = our_size; i < their_size; i++)
        if (((const unsigned char *)theirs)[i])
            return kz_fail(KZ_BAD_INPUT, "the %s sets a field that this libkzoo lacks", what);
    memset(ours, 0, our_size);
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
    memcpy(ours, &our_size, sizeof our_size);
    return KZ_OK;
}

static kz_status prepare(call *c, const kz_variant *variant, const void *args,
                         const kz_context *context) {
    KZ_TRY(resize(c->args, variant->args_size, args, "argument struct"));
    KZ_TRY(resize(&c->context, sizeof c->context, context, "context"));
    c->variant = variant;
    kz_default_knobs(variant, c->knobs);
    c->context.knobs = c->knobs;
    return KZ_OK;
}

static int64_t workspace_of(const kz_variant *variant, const call *c) {
    return variant->workspace ? variant->workspace(c->args, &c->context) : 0;
}

static bool can_run(const kz_variant *variant, const call *c, bool any_workspace) {
    if (((variant->libraries & KZ_CUBLAS) && !c->context.cublas) ||
        ((variant->libraries & KZ_CUSOLVER) && !c->context.cusolver))
        return false;
    return kz_variant_applies(variant, c->args, &c->context) == KZ_OK &&
           (any_workspace || workspace_of(variant, c) <= c->context.workspace_bytes);
}

static int tier_of(const kz_variant *variant) {
    return variant->rank == KZ_LAST_RESORT ? -1 : (int)variant->role;
}

bool kz_outranks(const kz_variant *variant, const kz_variant *other) {
    if (variant->role > KZ_TUNED) /* a peer or a mutant whose file lies in the wrong place */
        return false;
    return !other || tier_of(variant) > tier_of(other) ||
           (tier_of(variant) == tier_of(other) && variant->rank > other->rank);
}

/* Leaves the call prepared for the variant that it picks. */
static kz_status pick(const char *op, const void *args, const kz_context *context,
                      bool any_workspace, call *c) {
    const kz_variant *best = NULL;
    for (const kz_variant *const *variant = kz_library_variants; *variant; variant++) {
        if (strcmp((*variant)->op, op) != 0 || !kz_outranks(*variant, best))
            continue;
        KZ_TRY(prepare(c, *variant, args, context));
        if (can_run(*variant, c, any_workspace))
            best = *variant;
    }
    if (!best)
        return kz_fail(KZ_UNSUPPORTED, "no variant of %s can run this call in this context", op);
    return prepare(c, best, args, context);
}

static kz_status take_knobs(call *c, const int64_t *knobs, bool any_workspace) {
    const kz_variant *variant = c->variant;
    for (int k = 0; k < kz_knob_count(variant); k++) {
        const kz_knob *knob = &variant->knobs[k];
        if (!kz_knob_allows(knob, knobs[k]))
            return kz_fail(KZ_BAD_INPUT,
                           "the knob %s of %s/%s is %" PRId64 ", and must be a multiple of %" PRId64
                           " from %" PRId64 " to %" PRId64,
                           knob->name, variant->op, variant->name, knobs[k], kz_max(knob->step, 1),
                           knob->min, knob->max);
        c->knobs[k] = knobs[k];
    }
    if (can_run(variant, c, any_workspace))
        return KZ_OK;
    return kz_fail(KZ_UNSUPPORTED, "%s/%s cannot run this call with these knobs and this workspace",
                   variant->op, variant->name);
}

static void take_tuned(call *c, bool any_workspace) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_table);
    const kz_tuned *tuned = kz_look_up(&table, c->variant, c->args, NULL);
    if (!tuned)
        return;
    if (any_workspace)
        c->ranked_workspace = workspace_of(c->variant, c);
    memcpy(c->knobs, tuned->knobs, sizeof c->knobs);
    if (can_run(tuned->variant, c, any_workspace))
        c->variant = tuned->variant;
    else
        kz_default_knobs(c->variant, c->knobs);
}

/* The caller puts `outer_knobs` back once it has done with the variant. */
static kz_status choose(const char *op, const void *args, const kz_context *context, terms t,
                        call *c) {
    const int64_t *outer = outer_knobs;
    outer_knobs = c->knobs;
    c->ranked_workspace = 0;
    KZ_TRY(pick(op, args, context, t.any_workspace, c));
    bool has_field = context->size >= offsetof(kz_context, knobs) + sizeof context->knobs;
    const int64_t *knobs = has_field ? context->knobs : NULL;
    if (knobs)
        return knobs == outer || knobs == lent_knobs ? KZ_OK
                                                     : take_knobs(c, knobs, t.any_workspace);
    if (!t.by_rank)
        take_tuned(c, t.any_workspace);
    return KZ_OK;
}

/* A size with no memory behind it is what a failed allocation leaves. No variant accesses more than
 * 16 bytes at once, so malloc's alignment serves. */
static kz_status run(const call *c) {
    const void *workspace = c->context.workspace;
    bool is_unusable = !workspace || (uintptr_t)workspace % 16 != 0;
    if (is_unusable && c->context.workspace_bytes > 0 && workspace_of(c->variant, c) > 0)
        return kz_fail(KZ_BAD_INPUT, "context->workspace is NULL, or not aligned to 256 bytes");
    return c->variant->run(c->args, &c->context);
}

kz_status kz_dispatch(const char *op, const void *args, const kz_context *context) {
    const int64_t *outer = outer_knobs;
    call c;
    kz_status status = choose(op, args, context, (terms){0}, &c);
    bool is_refused = status == KZ_UNSUPPORTED;
    if (status == KZ_OK)
        status = run(&c);
    outer_knobs = outer;
    int64_t wanted;
    if (is_refused && kz_dispatch_workspace(op, args, context, &wanted) == KZ_OK)
        return kz_fail(KZ_UNSUPPORTED,
                       "%s wants a workspace of %" PRId64 " bytes, and the context has %" PRId64,
                       op, wanted, c.context.workspace_bytes);
    return status;
}

/* The table replaces only the variant of the highest rank, so that one must fit too. */
kz_status kz_dispatch_workspace(const char *op, const void *args, const kz_context *context,
                                int64_t *bytes) {
    const int64_t *outer = outer_knobs;
    call c;
    kz_status status = choose(op, args, context, (terms){.any_workspace = true}, &c);
    if (status == KZ_OK)
        *bytes = kz_max(workspace_of(c.variant, &c), c.ranked_workspace);
    outer_knobs = outer;
    return status;
}

kz_status kz_dispatch_choice(const char *op, const void *args, const kz_context *context,
                             bool by_rank, const kz_variant **variant,
                             int64_t knobs[KZ_MAX_KNOBS]) {
    const int64_t *outer = outer_knobs;
    call c;
    kz_status status = choose(op, args, context, (terms){.by_rank = by_rank}, &c);
    outer_knobs = outer;
    KZ_TRY(status);
    *variant = c.variant;
    for (int k = 0; k < KZ_MAX_KNOBS; k++)
        knobs[k] = k < kz_knob_count(c.variant) ? c.knobs[k] : 0;
    return KZ_OK;
}
