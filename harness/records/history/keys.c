#include "history/keys.h"

#include <search.h>

int kz_first_order(const int *orders, int count) {
    for (int i = 0; i < count; i++)
        if (orders[i] != 0)
            return orders[i];
    return 0;
}

uint64_t kz_hash_of_texts(const char *const *texts) {
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    for (; *texts; texts++)
        for (size_t i = 0, size = strlen(*texts); i <= size; i++)
            hash = (hash ^ (unsigned char)(*texts)[i]) * UINT64_C(0x100000001B3);
    return hash;
}

kz_status kz_set_key(kz_key *key, const char *const *texts, int count) {
    key->size = 0;
    for (int i = 0; i < count; i++) {
        size_t size = strlen(texts[i]) + 1, needed = key->size + size;
        if (!key->bytes || needed > key->capacity) {
            char *grown = realloc(key->bytes, 2 * needed);
            if (!grown)
                return kz_out_of_memory();
            key->bytes = grown;
            key->capacity = 2 * needed;
        }
        memcpy(key->bytes + key->size, texts[i], size);
        key->size = needed;
    }
    return KZ_OK;
}

const char *kz_key_text(const kz_key *key, int index) {
    const char *text = key->bytes;
    while (index-- > 0)
        text += strlen(text) + 1;
    return text;
}

int kz_compare_keys(const void *a, const void *b) {
    const kz_key *x = a, *y = b;
    int order = memcmp(x->bytes, y->bytes, x->size < y->size ? x->size : y->size);
    return order ? order : (x->size > y->size) - (x->size < y->size);
}

kz_status kz_find_or_add(void **tree, const kz_key *key, size_t size, void **item) {
    void **node = tfind(key, tree, kz_compare_keys);
    if (!node) {
        kz_key *added = calloc(1, size + key->size);
        if (!added)
            return kz_out_of_memory();
        *added = (kz_key){memcpy((char *)added + size, key->bytes, key->size), key->size};
        node = tsearch(added, tree, kz_compare_keys);
        if (!node) {
            free(added);
            return kz_out_of_memory();
        }
    }
    *item = *node;
    return KZ_OK;
}

kz_status kz_intern(void **tree, const char *text, const char **copy) {
    kz_key key = {(char *)text, strlen(text) + 1}, *kept;
    KZ_TRY(kz_find_or_add(tree, &key, sizeof key, (void **)&kept));
    *copy = kept->bytes;
    return KZ_OK;
}

typedef struct {
    kz_status (*visit)(void *, void *);
    void *closure;
    kz_status status;
} walk;

/* twalk passes no closure, and the C libraries of older GPU hosts lack twalk_r. */
static _Thread_local walk *current_walk;

static void visit_node(const void *node, VISIT when, int depth) {
    walk *w = current_walk;
    if ((when == postorder || when == leaf) && w->status == KZ_OK)
        w->status = w->visit(w->closure, *(void *const *)node);
}

kz_status kz_walk_tree(const void *tree, kz_status (*visit)(void *closure, void *item),
                       void *closure) {
    walk w = {visit, closure, KZ_OK}, *outer = current_walk;
    current_walk = &w;
    twalk(tree, visit_node);
    current_walk = outer;
    return w.status;
}
