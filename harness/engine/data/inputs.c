#include "data/inputs.h"

#include "cases/adapter.h"

#include <string.h>

/* ---- Words ---- */

const char *kz_next_input_word(const kz_input_words *words, const char *word) {
    word = word ? word + strlen(word) + 1 : words->text;
    return *word ? word : NULL;
}

kz_status kz_add_input_word(kz_input_words *words, const char *word) {
    size_t name = strcspn(word, "="), used = 0;
    if (name == 0 || !word[name] || !word[name + 1])
        return kz_fail(KZ_BAD_INPUT, "--input takes BUFFER=FILE, not '%.200s'", word);
    for (const char *w = NULL; (w = kz_next_input_word(words, w)); used += strlen(w) + 1)
        if (strncmp(w, word, name + 1) == 0)
            return kz_fail(KZ_BAD_INPUT, "--input gives `%.*s` twice", (int)name, word);
    if (used + strlen(word) + 2 > sizeof words->text)
        return kz_fail(KZ_BAD_INPUT, "the --input options take up to %zu bytes in all",
                       sizeof words->text - 2);
    memcpy(words->text + used, word, strlen(word) + 1);
    return KZ_OK;
}

const kz_view *kz_supplied_view(const kz_layout *layout, const char *word) {
    int v = kz_view_index(layout, kz_format("%.*s", (int)strcspn(word, "="), word).text);
    return v >= 0 && layout->views[v].access & KZ_IN ? &layout->views[v] : NULL;
}

/* ---- The hash ---- */

/* A bijection, so a change to one word always changes the hash. */
static uint64_t absorb(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    hash = (hash ^ hash >> 32) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 29;
}

static uint64_t absorb_bytes(uint64_t hash, const char *bytes, size_t count) {
    uint64_t word = 0, last = 0;
    size_t whole = count - count % sizeof word;
    for (size_t at = 0; at < whole; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        hash = absorb(hash, word);
    }
    memcpy(&last, bytes + whole, count - whole);
    return absorb(absorb(hash, last), count);
}

uint64_t kz_hash_buffer(const kz_view *view, const void *data) {
    const char *type = kz_type_name(view->type);
    uint64_t hash = absorb_bytes(0, view->name, strlen(view->name));
    hash = absorb_bytes(hash, type, strlen(type));
    for (int d = 0; d < view->shape.rank; d++)
        hash = absorb(hash, (uint64_t)view->shape.extent[d]);
    return absorb_bytes(hash, data, (size_t)kz_view_bytes(view));
}

/* ---- A case's inputs ---- */

static kz_status read_files(const kz_case *c, const kz_input_words *words, kz_buffers *inputs) {
    uint64_t sum = 0;
    for (const char *word = NULL; (word = kz_next_input_word(words, word));) {
        const kz_view *view = kz_supplied_view(inputs->layout, word);
        if (!view)
            continue;
        kz_array array;
        int64_t rounded;
        kz_status status = kz_open_array(strchr(word, '=') + 1, &array);
        if (status == KZ_OK)
            status = kz_read_array(&array, view, kz_data(inputs, view->name), &rounded);
        kz_close_array(&array);
        KZ_TRY(status);
        sum += kz_hash_buffer(view, kz_data(inputs, view->name));
        inputs->supplied |= 1U << (view - inputs->layout->views);
    }
    if (kz_input_hash(sum) != c->input_hash)
        return kz_fail(KZ_BAD_INPUT, "a file has changed since kzoo first read it");
    return KZ_OK;
}

static bool supplies_all(const kz_input_words *words, const kz_layout *layout) {
    int lacking = 0;
    for (int v = 0; v < layout->view_count; v++)
        lacking += (layout->views[v].access & KZ_IN) != 0;
    for (const char *word = NULL; (word = kz_next_input_word(words, word));)
        lacking -= kz_supplied_view(layout, word) != NULL;
    return lacking == 0;
}

static kz_status supply(const kz_case *c, const kz_input_words *words, kz_buffers *inputs) {
    kz_op_adapter op = kz_adapter_of(c->op);
    if (!supplies_all(words, inputs->layout))
        KZ_TRY(op.generate(c, inputs));
    KZ_TRY(read_files(c, words, inputs));
    if (op.reconcile)
        op.reconcile(c, inputs);
    return KZ_OK;
}

kz_status kz_make_inputs(const kz_case *c, const kz_input_words *words, kz_buffers *inputs) {
    kz_op_adapter op = kz_adapter_of(c->op);
    inputs->supplied = 0;
    kz_status status = c->input_hash ? supply(c, words, inputs) : op.generate(c, inputs);
    if (status == KZ_OK && op.admit)
        status = op.admit(c, inputs);
    if (status != KZ_BAD_INPUT || !c->input_hash)
        return status;
    char sources[KZ_MESSAGE_SIZE] = "";
    for (const char *word = NULL; (word = kz_next_input_word(words, word));)
        if (kz_supplied_view(inputs->layout, word))
            kz_append(sources, sizeof sources, "%s%s", sources[0] ? ", " : "", word);
    return kz_fail(status, "%s (in %s, with %s)", kz_message(), c->op->name, sources);
}
