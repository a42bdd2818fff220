#include "exchange/google_names.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct {
    char text[KZ_LONGEST_GOOGLE_NAME + 1];
    char *at[KZ_LONGEST_GOOGLE_NAME + 1];
    int count;
} parts;

/* In 1<<4, n<=4 and 1<2 it is an operator. */
static bool opens_template(const char *text, int at) {
    int word = at;
    while (word > 0 && (isalnum((unsigned char)text[word - 1]) || text[word - 1] == '_'))
        word--;
    return text[at + 1] != '<' && text[at + 1] != '=' && (at == 0 || text[at - 1] != '<') &&
           !isdigit((unsigned char)text[word]);
}

/* Cuts at the slashes outside brackets. A bracket that nothing closes is only a character. */
static void cut(parts *p) {
    struct {
        char closer;
        int parts; /* before it */
    } open[KZ_LONGEST_GOOGLE_NAME];
    int depth = 0, parentheses = 0;
    for (int i = 0; p->text[i]; i++) {
        char c = p->text[i];
        if (c == '/') {
            p->at[p->count++] = &p->text[i + 1];
        } else if (c == '(' || (c == '<' && !parentheses && opens_template(p->text, i))) {
            open[depth].closer = c == '(' ? ')' : '>';
            open[depth++].parts = p->count;
            parentheses += c == '(';
        } else if (depth > 0 && c == open[depth - 1].closer &&
                   (c == ')' || p->text[i - 1] != '-')) {
            p->count = open[--depth].parts;
            parentheses -= c == ')';
        }
    }
    for (int i = 1; i < p->count; i++)
        p->at[i][-1] = '\0';
}

static void start(parts *p, const char *name, kz_google_name *split) {
    p->text[0] = split->op[0] = split->variant[0] = split->timer.text[0] = '\0';
    kz_append(p->text, sizeof p->text, "%s", name);
    p->at[0] = p->text;
    p->count = 1;
    split->params = NULL;
}

static void extend_variant(kz_google_name *split, const char *part) {
    kz_append(split->variant, sizeof split->variant, "%s%s", *split->variant ? "/" : "", part);
}

static kz_status add_argument(char *part, kz_members *params, kz_google_name *split) {
    char *colon = strrchr(part, ':'), *value = colon ? colon + 1 : part;
    if (strcmp(kz_format("%lld", strtoll(value, NULL, 10)).text, value) != 0) {
        extend_variant(split, part);
        return KZ_OK;
    }
    if (colon)
        *colon = '\0';
    if (colon && *part && !kz_find_member(params, part))
        return kz_add_member(params, KZ_JSON_NUMBER, part, value);
    kz_word key = kz_format("arg%d", params->count);
    for (int i = params->count + 1; kz_find_member(params, key.text); i++)
        key = kz_format("arg%d", i);
    return kz_add_member(params, KZ_JSON_NUMBER, key.text, value);
}

/* Parts that are NULL are left out. */
static kz_status add_arguments(const parts *p, kz_google_name *split) {
    kz_members params = {0};
    kz_status status = KZ_OK;
    for (int i = 1; i < p->count && status == KZ_OK; i++)
        if (p->at[i])
            status = add_argument(p->at[i], &params, split);
    if (status == KZ_OK)
        status = kz_sorted_object(&params, &split->params);
    kz_free_members(&params);
    if (!*split->variant)
        extend_variant(split, "default");
    return status;
}

static bool is(const parts *p, int i, const char *word) {
    return i > 0 && strcmp(p->at[i], word) == 0;
}

static bool has_key(const parts *p, int i, const char *key) {
    return i > 0 && kz_starts_with(p->at[i], key);
}

/* An argument is a whole number, and these settings never are. */
static bool is_duration(const parts *p, int i, const char *key) {
    return has_key(p, i, key) && strchr(p->at[i], '.');
}

/* `threads` and `iterations` stay, as params: nothing in a file tells them from arguments. */
static void take_settings(parts *p, int64_t repetitions, kz_google_name *split) {
    int last = p->count - 1;
    last -= has_key(p, last, "threads:");
    const char *clock = is(p, last, "real_time") || is(p, last, "manual_time") ? p->at[last] : "";
    if (*clock)
        p->at[last--] = NULL;
    split->timer = kz_format("%s", clock);
    if (is(p, last, "process_time")) {
        split->timer = kz_format("process_time%s%s", *clock ? "/" : "", clock);
        p->at[last--] = NULL;
    }
    split->is_whole = true;
    if (repetitions > 1 && is(p, last, kz_format("repeats:%lld", (long long)repetitions).text)) {
        p->at[last--] = NULL;
        split->is_whole = false;
    }
    for (; last > 0; last--)
        if (is_duration(p, last, "min_time:") || is_duration(p, last, "min_warmup_time:")) {
            p->at[last] = NULL;
            split->is_whole = false;
        }
}

kz_status kz_split_google_name(const char *name, int64_t repetitions, const char *op,
                               kz_google_name *split) {
    parts p;
    start(&p, name, split);
    cut(&p);
    take_settings(&p, repetitions, split);
    kz_append(split->op, sizeof split->op, "%s", op ? op : p.text);
    if (strcmp(split->op, p.text) != 0)
        extend_variant(split, p.text);
    return add_arguments(&p, split);
}

kz_status kz_split_google_name_as_before(const char *name, kz_google_name *split) {
    static const char *const dropped[] = {"min_time",  "min_warmup_time", "iterations",  "repeats",
                                          "real_time", "manual_time",     "process_time"};
    parts p;
    start(&p, name, split);
    int depth = 0;
    for (char *at = p.text; *at; at++) {
        depth += (*at == '<' || *at == '(') - (depth > 0 && (*at == '>' || *at == ')'));
        if (*at == '/' && depth == 0) {
            *at = '\0';
            p.at[p.count++] = at + 1;
        }
    }
    for (int i = 1; i < p.count; i++)
        for (int j = 0; j < KZ_COUNT(dropped) && p.at[i]; j++)
            if (kz_starts_with(p.at[i], dropped[j]) && strcspn(p.at[i], ":") == strlen(dropped[j]))
                p.at[i] = NULL;
    kz_append(split->op, sizeof split->op, "%s", p.text);
    return add_arguments(&p, split);
}
