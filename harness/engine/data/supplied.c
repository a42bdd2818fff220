#include "data/supplied.h"

#include "cases/adapter.h"
#include "data/sets.h"
#include "support/host.h"
#include "support/speller.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

kz_status kz_open_files(const char *const *words, int count, kz_files *files) {
    memset(files, 0, sizeof *files);
    if (count > KZ_COUNT(files->at))
        return kz_fail(KZ_BAD_INPUT, "--input may be given up to %d times", KZ_COUNT(files->at));
    for (int i = 0; i < count; i++)
        KZ_TRY(kz_add_input_word(&files->words, words[i]));
    for (const char *word = NULL; (word = kz_next_input_word(&files->words, word));) {
        kz_file *file = &files->at[files->count++];
        int length = (int)strcspn(word, "=");
        *file = (kz_file){word, kz_format("%.*s", length, word)};
        KZ_TRY(kz_open_array(word + length + 1, &file->array));
    }
    return KZ_OK;
}

void kz_close_files(kz_files *files) {
    for (int i = 0; i < files->count; i++)
        kz_close_array(&files->at[i].array);
}

void kz_note(kz_files *files, const char *format, ...) {
    char line[KZ_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!strstr(files->notes, line) &&
        strlen(files->notes) + strlen(line) + 1 < sizeof files->notes)
        kz_append(files->notes, sizeof files->notes, "%s\n", line);
}

/* ---- Fitting a case ---- */

static kz_status hash_file(kz_files *files, kz_file *file, const kz_view *view) {
    if (file->used && file->hashed.type == view->type && file->hashed.opaque == view->opaque)
        return KZ_OK;
    void *data = NULL;
    int64_t bytes = kz_view_bytes(view), rounded = 0;
    if (bytes > kz_host_free_bytes() || kz_host_allocate(bytes, &data) != KZ_OK)
        return kz_fail(KZ_ENVIRONMENT, "%s: needs %s of host memory, and %s is free",
                       file->array.name, kz_bytes_text((double)bytes).text,
                       kz_bytes_text((double)kz_host_free_bytes()).text);
    kz_status status = kz_read_array(&file->array, view, data, &rounded);
    if (status == KZ_OK)
        file->hash = kz_hash_buffer(view, data);
    free(data);
    file->used = true;
    file->hashed = *view;
    if (rounded > 0)
        kz_note(files, "%s: rounded %" PRId64 " of %" PRId64 " values from %s to %s",
                file->array.name, rounded, view->count, file->array.meant->name,
                kz_type_name(view->type));
    return status;
}

static bool lists(const char *names, const char *name) {
    char spaced[KZ_CASE_TEXT_SIZE] = "";
    kz_append(spaced, sizeof spaced, " %s ", names);
    return strstr(spaced, kz_format(" %s ", name).text) != NULL;
}

static bool steers_only(const kz_axis *axis, const kz_layout *layout, uint32_t supplied) {
    uint32_t steered = 0;
    for (int v = 0; v < layout->view_count && axis->steers; v++)
        if (layout->views[v].access & KZ_IN && lists(axis->steers, layout->views[v].name))
            steered |= 1U << v;
    return steered && !(steered & ~supplied);
}

static bool has_layout(const kz_case *c, const kz_layout *layout) {
    kz_layout own;
    bool same = kz_case_layout(c, &own) == KZ_OK && own.view_count == layout->view_count;
    for (int v = 0; same && v < own.view_count; v++)
        same = own.views[v].count == layout->views[v].count;
    return same;
}

/* A moot axis goes back to its default, so that cases which differ in it alone become one. */
static kz_status find_moot(kz_files *files, kz_planned_case *planned, const kz_layout *layout,
                           uint32_t supplied) {
    kz_case *c = &planned->c, defaults;
    KZ_TRY(kz_default_case(c->op, c->seed, &defaults));
    for (int a = 0; a < kz_axis_count(c->op); a++) {
        const kz_axis *axis = kz_axis_at(c->op, a);
        kz_case plain = *c;
        plain.values[a] = defaults.values[a];
        plain.moot |= 1U << a;
        if (!steers_only(axis, layout, supplied) || !has_layout(&plain, layout))
            continue;
        if (planned->stated >> a & 1)
            kz_note(files, "%s is ignored: it only steers inputs that your files replace",
                    axis->name);
        *c = plain;
    }
    return KZ_OK;
}

kz_status kz_fit_to_files(void *closure, kz_planned_case *planned) {
    kz_files *files = closure;
    kz_layout layout;
    KZ_TRY(kz_infer_axes(files, planned));
    KZ_TRY(kz_case_layout(&planned->c, &layout));
    uint64_t sum = 0;
    uint32_t supplied = 0;
    for (kz_file *file = files->at; file < files->at + files->count; file++) {
        const kz_view *view = kz_supplied_view(&layout, file->word);
        if (!view)
            continue;
        KZ_TRY(hash_file(files, file, view));
        sum += file->hash;
        supplied |= 1U << (view - layout.views);
    }
    planned->c.input_hash = kz_input_hash(sum);
    return find_moot(files, planned, &layout, supplied);
}

/* ---- Admitting the plan ---- */

static kz_status refuse_unused(const kz_file *file, const kz_registry *registry,
                               const kz_case_plan *plan) {
    kz_speller speller = {.typed = file->buffer.text};
    const char *output_of = NULL;
    for (const kz_op_plan *op = plan->ops; op < plan->ops + plan->op_count; op++) {
        kz_case c;
        kz_layout layout;
        KZ_TRY(kz_default_case(registry->ops[op->op], 0, &c));
        KZ_TRY(kz_case_layout(op->case_count ? &op->cases[0].c : &c, &layout));
        for (const kz_view *view = layout.views; view < layout.views + layout.view_count; view++)
            if (view->access & KZ_IN)
                kz_speller_offer(&speller, view->name);
            else if (strcmp(view->name, speller.typed) == 0)
                output_of = c.op->name;
    }
    if (output_of)
        return kz_fail(KZ_BAD_INPUT, "%s: `%s` is an output of %s, not an input", file->array.name,
                       speller.typed, output_of);
    if (speller.count > 0 && strcmp(speller.nearest[0].name, speller.typed) == 0)
        return kz_fail(KZ_BAD_INPUT, "%s: no case with the axes that you gave has `%s`",
                       file->array.name, speller.typed);
    kz_speller_fail(&speller, "input buffer");
    return kz_fail(KZ_BAD_INPUT, "%s: %s", file->array.name, kz_message());
}

/* A case that is too large for the host is left for its job to skip. */
static kz_status admit_case(const kz_files *files, const kz_case *c) {
    kz_layout layout;
    kz_buffers inputs;
    void *block;
    KZ_TRY(kz_case_layout(c, &layout));
    kz_status status =
        kz_make_host_inputs(c, (kz_input_set){KZ_OWN_SET}, &files->words, &layout, &inputs, &block);
    free(block);
    return status == KZ_BAD_INPUT ? status : KZ_OK;
}

kz_status kz_admit_files(const kz_files *files, const kz_registry *registry,
                         const kz_case_plan *plan) {
    for (int i = 0; i < files->count; i++)
        if (!files->at[i].used)
            return refuse_unused(&files->at[i], registry, plan);
    for (const kz_op_plan *op = plan->ops; op < plan->ops + plan->op_count; op++)
        for (int i = 0; i < op->case_count && kz_adapter_of(registry->ops[op->op]).admit; i++)
            KZ_TRY(admit_case(files, &op->cases[i].c));
    return KZ_OK;
}
