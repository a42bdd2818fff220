#include "support/json.h"

#include "support/arrays.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yajl/yajl_parse.h>

#define SPACES " \t\r\n\v\f"

/* ---- Parsing. YAJL calls back at the end of each token, and stops at a callback's 0. ---- */

typedef struct {
    yajl_handle yajl;
    const char *start;
    const char *token, *token_end; /* the latest */
    const char *item;              /* the start of the member or element that it is in */
    int depth;
    bool limits_depth, follows_key, is_done;
    kz_status status;
    char *compact; /* if not NULL, where the next token is copied */
    kz_json_visitor visit;
    void *closure;
    kz_json_member member; /* being read, for the visitor */
} parser;

static void note_token(parser *p) {
    const char *mark = kz_skip_json_spaces(p->token_end);
    bool has_mark = *mark == ',' || *mark == ':';
    p->token = kz_skip_json_spaces(mark + has_mark);
    p->token_end = p->start + yajl_get_bytes_consumed(p->yajl);
    p->item = p->follows_key ? p->item : p->token;
    p->follows_key = false;
    if (p->compact)
        p->compact = mempcpy(mempcpy(p->compact, mark, has_mark), p->token,
                             (size_t)(p->token_end - p->token));
}

static bool is_visited(const parser *p) {
    return p->visit && p->depth == 1;
}

static bool is_surrogate(const char *at, const char *second_digits) {
    return strncasecmp(at, "\\ud", 3) == 0 && strchr(second_digits, at[3]);
}

/* YAJL would decode it as a question mark, and drop the character that follows. */
static bool has_lone_surrogate(const char *at, const char *end) {
    for (; at < end; at += *at == '\\' ? 2 : 1)
        if (*at == '\\' && is_surrogate(at, "89abAB") && !is_surrogate(at + 6, "cdefCDEF"))
            return true;
    return false;
}

static kz_status copy_text(const parser *p, const void *text, size_t length, char **copy) {
    if (length > 0 && has_lone_surrogate(p->token, p->token_end))
        return kz_fail(KZ_BAD_INPUT, "a string holds half of a UTF-16 surrogate pair");
    if (length > KZ_LARGEST_JSON_OBJECT)
        return kz_fail(KZ_BAD_INPUT, "a JSON value is too large: the limit is %d bytes",
                       KZ_LARGEST_JSON_OBJECT);
    if (memchr(text, '\0', length))
        return kz_fail(KZ_BAD_INPUT, "a string holds a NUL character");
    *copy = strndup(text, length);
    return *copy ? KZ_OK : kz_out_of_memory();
}

static int end_value(parser *p, kz_json_kind kind, const void *text, size_t length) {
    if (is_visited(p)) {
        char *copy = NULL;
        p->status = copy_text(p, text, length, &copy);
        kz_json source = {kind < KZ_JSON_ARRAY ? p->token : p->member.source.at, p->token_end};
        kz_json_member member = {kind, p->member.key ? p->member.key : "",
                                 kind == KZ_JSON_NULL ? NULL : copy,
                                 *p->token == 't' || *p->token == 'f', source};
        if (p->status == KZ_OK)
            p->status = p->visit(p->closure, &member);
        free(copy);
    }
    p->is_done = p->depth == 0;
    return !p->is_done && p->status == KZ_OK;
}

static int on_scalar(parser *p, kz_json_kind kind, const void *text, size_t length) {
    note_token(p);
    return end_value(p, kind, text, length);
}

static int on_null(void *p) {
    return on_scalar(p, KZ_JSON_NULL, "", 0);
}

static int on_boolean(void *p, int value) {
    return on_scalar(p, KZ_JSON_NUMBER, value ? "1" : "0", 1);
}

static int on_number(void *p, const char *digits, size_t length) {
    return on_scalar(p, KZ_JSON_NUMBER, digits, length);
}

static int on_string(void *p, const unsigned char *text, size_t length) {
    return on_scalar(p, KZ_JSON_TEXT, text, length);
}

static int on_key(void *closure, const unsigned char *text, size_t length) {
    parser *p = closure;
    note_token(p);
    p->follows_key = true;
    if (is_visited(p)) {
        free(p->member.key);
        p->member.key = NULL;
        p->status = copy_text(p, text, length, &p->member.key);
    }
    return p->status == KZ_OK;
}

static int on_open(void *closure) {
    parser *p = closure;
    note_token(p);
    p->item = p->token_end;
    if (is_visited(p))
        p->member.source.at = p->token;
    if (p->depth++ == KZ_DEEPEST_JSON && p->limits_depth)
        p->status = kz_fail(KZ_BAD_INPUT, "the JSON is nested more than %d deep", KZ_DEEPEST_JSON);
    return p->status == KZ_OK;
}

static int on_close(void *closure) {
    parser *p = closure;
    note_token(p);
    p->item = p->token_end;
    p->depth--;
    return end_value(p, *p->token == '}' ? KZ_JSON_OBJECT : KZ_JSON_ARRAY, "", 0);
}

static kz_status explain_fault(const parser *p, kz_json *value) {
    const char *stop = p->start + yajl_get_bytes_consumed(p->yajl);
    const char *mark = kz_skip_json_spaces(p->token_end);
    const char *next = kz_skip_json_spaces(mark + (*mark == ',' || *mark == ':'));
    if ((stop >= value->end || !*kz_skip_json_spaces(stop)) && *next != '}' && *next != ']') {
        value->at = value->end - (value->end > value->at); /* which is on the last line */
        return kz_fail(KZ_BAD_INPUT, "the JSON stops in the middle: the file is truncated");
    }
    value->at = *mark == ',' && !p->follows_key ? next : kz_skip_json_spaces(p->item);
    return kz_fail(KZ_BAD_INPUT, "malformed JSON near '%.*s'",
                   (int)kz_min((int64_t)strcspn(value->at, "\r\n"), 40), value->at);
}

static kz_status parse(kz_json *value, parser p) {
    static const yajl_callbacks callbacks = {on_null,   on_boolean, .yajl_number = on_number,
                                             on_string, on_open,    on_key,
                                             on_close,  on_open,    on_close};
    p.start = p.token_end = p.item = value->at = kz_skip_json_spaces(value->at);
    p.yajl = yajl_alloc(&callbacks, NULL, &p);
    if (!p.yajl)
        return kz_out_of_memory();
    /* An export must give back whatever bytes its database held. */
    yajl_config(p.yajl, yajl_dont_validate_strings, 1);
    /* With the byte after it, which may be the string's zero, and which ends a number. */
    yajl_parse(p.yajl, (const unsigned char *)p.start, (size_t)(value->end - p.start) + 1);
    if (p.status != KZ_OK)
        value->at = p.token;
    else if (p.is_done)
        value->end = p.token_end;
    else
        p.status = explain_fault(&p, value);
    yajl_free(p.yajl);
    free(p.member.key);
    return p.status;
}

kz_json kz_json_in(const char *text) {
    return (kz_json){text, text + strlen(text)};
}

const char *kz_skip_json_spaces(const char *at) {
    return *at > ' ' ? at : at + strspn(at, SPACES);
}

kz_status kz_check_json(kz_json *value) {
    return parse(value, (parser){.limits_depth = true});
}

kz_status kz_visit_json(kz_json *value, kz_json_visitor visit, void *closure) {
    return parse(value, (parser){.visit = visit, .closure = closure});
}

/* ---- Members ---- */

static kz_status add(kz_members *members, kz_json_member member) {
    KZ_TRY(kz_grow(&members->at, members->count, sizeof *members->at));
    size_t key_size = strlen(member.key) + 1;
    size_t text_size = member.kind == KZ_JSON_NULL ? 0 : strlen(member.text) + 1;
    char *both = malloc(key_size + text_size);
    if (!both)
        return kz_out_of_memory();
    member.key = memcpy(both, member.key, key_size);
    member.text = text_size ? memcpy(both + key_size, member.text, text_size) : NULL;
    members->at[members->count++] = member;
    return KZ_OK;
}

kz_status kz_add_member(kz_members *members, kz_json_kind kind, const char *key, const char *text) {
    return add(members, (kz_json_member){kind, (char *)key, text});
}

kz_status kz_add_whole_member(kz_members *members, const kz_json_member *member) {
    kz_json_member whole = *member;
    if (member->kind < KZ_JSON_ARRAY)
        return add(members, whole);
    size_t length = (size_t)(member->source.end - member->source.at);
    if (length > KZ_LARGEST_JSON_OBJECT)
        return kz_fail(KZ_BAD_INPUT, "member '%.40s' is too large: the limit is %d bytes",
                       member->key, KZ_LARGEST_JSON_OBJECT);
    char *text = calloc(length + 1, 1);
    whole.text = text;
    kz_status status = text ? parse(&whole.source, (parser){.compact = text}) : kz_out_of_memory();
    if (status == KZ_OK)
        status = add(members, whole);
    free(text);
    return status;
}

typedef struct {
    kz_members *members;
    size_t bytes; /* at least, of their keys and scalars in the text */
} collection;

static kz_status collect(void *closure, const kz_json_member *member) {
    collection *c = closure;
    c->bytes += strlen(member->key) + (member->text ? strlen(member->text) : 0) + strlen("\"\":,");
    if (c->bytes > KZ_LARGEST_JSON_OBJECT)
        return kz_fail(KZ_BAD_INPUT, "a JSON object is too large: the limit is %d bytes",
                       KZ_LARGEST_JSON_OBJECT);
    return add(c->members, *member);
}

kz_status kz_read_json(kz_json *value, kz_members *members) {
    return kz_visit_json(value, collect, &(collection){members});
}

void kz_free_members(kz_members *members) {
    for (int i = 0; i < members->count; i++)
        free(members->at[i].key);
    free(members->at);
    *members = (kz_members){0};
}

const kz_json_member *kz_find_member(const kz_members *members, const char *key) {
    for (int i = 0; i < members->count; i++)
        if (strcmp(members->at[i].key, key) == 0)
            return &members->at[i];
    return NULL;
}

const char *kz_member_text(const kz_members *members, const char *key) {
    const kz_json_member *member = kz_find_member(members, key);
    return member ? member->text : NULL;
}

/* ---- Writing ---- */

void kz_print_json_text(FILE *out, const char *text) {
    if (!text || !*text) {
        fputs("null", out);
        return;
    }
    fputc('"', out);
    for (; *text; text++)
        fprintf(out,
                *text == '"' || *text == '\\' ? "\\%c"
                : (unsigned char)*text < ' '  ? "\\u%04x"
                                              : "%c",
                *text);
    fputc('"', out);
}

void kz_print_json_texts(FILE *out, const char *const (*pairs)[2], int count) {
    for (int i = 0; i < count; i++) {
        fprintf(out, "%c\"%s\":", i ? ',' : '{', pairs[i][0]);
        kz_print_json_text(out, pairs[i][1]);
    }
}
