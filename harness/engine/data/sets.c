#include "data/sets.h"

#include "cases/adapter.h"
#include "cases/elements.h"
#include "devices/device.h"
#include "support/host.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

uint64_t kz_draw_entropy(void) {
    return 1 + kz_entropy() % ((UINT64_C(1) << 53) - 1);
}

/* Seeds are below 2^53, so no other set is another case's own. The hash keeps a set apart from a
 * dump of it that has come back as a user's data. */
kz_case kz_case_of_set(const kz_case *c, kz_input_set set) {
    kz_case other = *c;
    other.seed ^= c->input_hash >> 11 ^ set.entropy;
    other.seed |= (uint64_t)(set.kind & 1) << 63 | (uint64_t)(set.kind >> 1) << 53;
    other.probe = set.probe;
    if (set.kind != KZ_NUDGED_SET)
        other.input_hash = other.moot = 0;
    return set.kind == KZ_OWN_SET ? *c : other;
}

static bool is_input(const kz_view *view) {
    return view->access & KZ_IN && view->count > 0;
}

/* `choice` picks among the inputs, of which there may be none. */
static const kz_view *some_input(const kz_layout *layout, uint32_t choice, int *count) {
    const kz_view *inputs[KZ_MAX_VIEWS];
    *count = 0;
    for (int v = 0; v < layout->view_count; v++)
        if (is_input(&layout->views[v]))
            inputs[(*count)++] = &layout->views[v];
    return *count ? inputs[choice % (uint32_t)*count] : NULL;
}

static bool is_admitted(const kz_case *c, const kz_buffers *inputs) {
    kz_op_adapter op = kz_adapter_of(c->op);
    return !op.admit || op.admit(c, inputs) == KZ_OK;
}

/* ---- Mixed ---- */

/* A generator that is steered to hard values may keep its buffers within some limit together. */
static bool has_ordinary_values(const kz_case *c) {
    kz_case defaults;
    bool ordinary = kz_default_case(c->op, c->seed, &defaults) == KZ_OK;
    for (int a = 0; ordinary && a < kz_axis_count(c->op); a++)
        ordinary = !kz_axis_at(c->op, a)->steers || c->values[a] == defaults.values[a];
    return ordinary;
}

/* Only `admit` can say that buffers of two sets are safe together. Such a fault does not depend on
 * size, so small cases suffice, and they differ in the buffer that they keep. */
const kz_view *kz_kept_view(const kz_case *c, const kz_layout *layout) {
    const int64_t most_bytes = 64 << 10;
    if (!kz_adapter_of(c->op).admit || kz_dense_bytes(layout, KZ_IN) > most_bytes ||
        !has_ordinary_values(c))
        return NULL;
    char axes[KZ_CASE_TEXT_SIZE] = "";
    uint32_t choice;
    int count;
    kz_append_axes(c, UINT32_MAX, axes, sizeof axes);
    kz_random_words(c->seed, axes, 0, 1, &choice);
    const kz_view *kept = some_input(layout, choice, &count);
    return count > 1 ? kept : NULL;
}

static kz_status mix(const kz_case *c, kz_input_set set, kz_buffers *inputs) {
    const kz_view *view = kz_kept_view(c, inputs->layout);
    if (!view)
        return KZ_UNSUPPORTED;
    kz_case last = kz_case_of_set(c, (kz_input_set){KZ_LAST_SET, .entropy = set.entropy});
    kz_case mixed = kz_case_of_set(c, set);
    size_t bytes = (size_t)kz_view_bytes(view);
    void *data = kz_data(inputs, view->name), *kept = malloc(bytes);
    kz_status status = kept ? kz_make_inputs(&last, NULL, inputs) : kz_case_out_of_memory();
    if (status == KZ_OK) {
        memcpy(kept, data, bytes);
        status = kz_make_inputs(&mixed, NULL, inputs);
        memcpy(data, kept, bytes);
    }
    free(kept);
    KZ_TRY(status);
    inputs->supplied = 1U << (view - inputs->layout->views);
    kz_op_adapter op = kz_adapter_of(c->op);
    if (op.reconcile)
        op.reconcile(&mixed, inputs);
    return is_admitted(&mixed, inputs) ? KZ_OK : KZ_UNSUPPORTED;
}

/* ---- Nudged ---- */

/* Every ordinary value changes in its last few bits, since a cache's key may be a sample of them. A
 * zero may change its sign. What is not finite stays, and so does what could become NaN. Equal
 * values stay equal, so ties survive. Doing it twice undoes it. */
static void nudge_floats(const kz_view *view, void *data, uint64_t key) {
    const int64_t size = kz_type_size(view->type);
    const uint64_t sign = UINT64_C(1) << (8 * size - 1), last_bits = size <= 2 ? 0x3 : 0xFF;
#pragma omp parallel for schedule(static) if (view->count > 1 << 14)
    for (int64_t i = 0; i < view->count; i++) {
        kz_element element = kz_element_at(view->type, data, i);
        uint64_t leading = element.bits & ~sign & ~last_bits;
        if ((element.bits & ~sign) == 0)
            element.bits ^= kz_digest_term(key, i, 0) & sign;
        else if (leading > 0 &&
                 isfinite(kz_element_value(view->type, (kz_element){leading | last_bits})))
            element.bits ^= 1 + kz_digest_term(key ^ leading, 0, 0) % last_bits;
        kz_set_element(view->type, data, i, element);
    }
}

static bool nudge_all_floats(const kz_buffers *inputs, uint64_t seed) {
    bool changed = false;
    for (int v = 0; v < inputs->layout->view_count; v++) {
        const kz_view *view = &inputs->layout->views[v];
        if (is_input(view) && kz_is_float(view->type)) {
            nudge_floats(view, inputs->data[v], seed);
            changed = true;
        }
    }
    return changed;
}

/* The lowest byte of a random element, or NULL if there is none. */
static uint8_t *some_element(const kz_buffers *inputs, uint64_t seed, int64_t draw) {
    uint32_t words[3];
    int count;
    kz_random_words(seed, "nudge", 3 * draw, 3, words);
    const kz_view *view = some_input(inputs->layout, words[0], &count);
    if (!view)
        return NULL;
    uint64_t element = ((uint64_t)words[1] << 32 | words[2]) % (uint64_t)view->count;
    return (uint8_t *)kz_data(inputs, view->name) + (int64_t)element * kz_type_size(view->type);
}

/* Without floats, or if the op refuses those, one odd element is made even, which keeps an index in
 * its range. If the op admits none of that, the inputs stay the case's own. */
static kz_status nudge(const kz_case *c, kz_input_set set, const kz_input_words *words,
                       kz_buffers *inputs) {
    enum { DRAWS = 32 };
    kz_case nudged = kz_case_of_set(c, set);
    KZ_TRY(kz_make_inputs(c, words, inputs));
    if (nudge_all_floats(inputs, nudged.seed) && is_admitted(&nudged, inputs))
        return KZ_OK;
    nudge_all_floats(inputs, nudged.seed);
    for (int draw = 0; draw < DRAWS; draw++) {
        uint8_t *lowest = some_element(inputs, nudged.seed, draw);
        if (!lowest || *lowest % 2 == 0)
            continue;
        --*lowest;
        if (is_admitted(&nudged, inputs))
            break;
        ++*lowest;
    }
    return KZ_OK;
}

/* ---- Any set ---- */

kz_status kz_make_set(const kz_case *c, kz_input_set set, const kz_input_words *words,
                      kz_buffers *inputs) {
    if (set.kind == KZ_MIXED_SET)
        return mix(c, set, inputs);
    if (set.kind == KZ_NUDGED_SET)
        return nudge(c, set, words, inputs);
    kz_case other = kz_case_of_set(c, set);
    return kz_make_inputs(&other, words, inputs);
}

kz_status kz_make_host_inputs(const kz_case *c, kz_input_set set, const kz_input_words *words,
                              const kz_layout *layout, kz_buffers *inputs, void **block) {
    int64_t bytes = kz_dense_bytes(layout, KZ_IN);
    *block = NULL;
    if (bytes > kz_host_free_bytes())
        return kz_fail(KZ_NO_MEMORY, "the inputs need %s of host memory",
                       kz_bytes_text((double)bytes).text);
    KZ_TRY(kz_host_allocate(bytes, block));
    *inputs = kz_dense_buffers(layout, KZ_IN, *block);
    return kz_make_set(c, set, words, inputs);
}
