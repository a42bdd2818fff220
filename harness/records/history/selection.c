#include "history/selection.h"

#include "model/axes.h"
#include "store/members.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Other tools' names can hold brackets and slashes, so a name also matches itself. */
static bool matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool matches_op(const kz_registry *registry, const char *pattern, const char *op) {
    const kz_op *known = kz_find_op(registry, op);
    return (known && matches(pattern, known->family)) || matches(pattern, op);
}

static bool matches_trial(const kz_registry *registry, const char *pattern, kz_stored_trial trial) {
    for (const char *slash = pattern; (slash = strchr(slash, '/')); slash++) {
        char op[KZ_CASE_TEXT_SIZE] = "";
        kz_append(op, sizeof op, "%.*s", (int)(slash - pattern), pattern);
        if (matches(slash + 1, trial.variant) && matches_op(registry, op, trial.op))
            return true;
    }
    return matches_op(registry, pattern, trial.op);
}

static bool is_among(const kz_json_member *member, const char *values) {
    if (!member || !member->text)
        return false;
    size_t length = strlen(member->text);
    for (const char *at = values; at; at = strchr(at, ','), at += at != NULL)
        if (strncmp(at, member->text, length) == 0 && (at[length] == ',' || at[length] == '\0'))
            return true;
    if (member->kind != KZ_JSON_NUMBER)
        return false;
    double number = strtod(member->text, NULL);
    kz_axis axis = {member->key, .min = -INFINITY, .max = INFINITY, .kind = KZ_REAL};
    kz_value_list list;
    if (kz_parse_values(&axis, values, &list) != KZ_OK)
        return false;
    for (int i = 0; i < list.count; i++)
        if (list.values[i] == number)
            return true;
    return false;
}

/* Knobs are named VARIANT.KNOB, so they come with their variant. */
static kz_status check_settings(const char *json, const char *variant, const kz_setting *settings,
                                int count, bool *selected) {
    if (count == 0 || !*selected)
        return KZ_OK;
    kz_members members = {0};
    kz_status status = kz_read_members(json, &members);
    size_t skipped = variant ? strlen(variant) + 1 : 0;
    for (int i = 0; i < count; i++) {
        const char *name = settings[i].name.text;
        *selected &=
            (!variant || (strncmp(name, variant, skipped - 1) == 0 && name[skipped - 1] == '.')) &&
            is_among(kz_find_member(&members, name + skipped), settings[i].values);
    }
    kz_free_members(&members);
    return status == KZ_UNSUPPORTED ? KZ_OK : status;
}

kz_status kz_is_selected(kz_selection *s, kz_stored_trial trial, bool *selected) {
    const kz_query *query = s->query;
    *selected = query->pattern_count == 0;
    for (int i = 0; i < query->pattern_count; i++)
        if (matches_trial(s->registry, query->patterns[i], trial))
            *selected = s->used[i] = true;
    KZ_TRY(check_settings(trial.params, NULL, query->axes, query->axis_count, selected));
    return check_settings(trial.knobs, trial.variant, query->knobs, query->knob_count, selected);
}

kz_status kz_check_patterns(const kz_selection *s) {
    for (int i = 0; i < s->query->pattern_count; i++)
        if (!s->used[i])
            return kz_fail(KZ_BAD_INPUT,
                           "'%.200s' matches no family, op or op/variant of these "
                           "results",
                           s->query->patterns[i]);
    return KZ_OK;
}

bool kz_names_device(const char *text, const char *device, const char *device_uuid) {
    size_t length = strlen(text);
    if (length == 0)
        return false;
    for (const char *at = strcasestr(device, text); at; at = strcasestr(at + 1, text))
        if ((at == device || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[length]))
            return true;
    return length >= strlen("cpu") && strncasecmp(device_uuid, text, length) == 0;
}

static kz_status append_members(const char *json, const char *variant, char *text, size_t size) {
    kz_members members = {0};
    kz_status status = kz_read_members(json, &members);
    for (int i = 0; i < members.count; i++) {
        const kz_json_member *member = &members.at[i];
        if (!member->text)
            continue;
        kz_append(text, size, " ");
        if (variant) {
            kz_append_shell_word(text, size, variant);
            kz_append(text, size, ".");
        }
        kz_append_shell_word(text, size, member->key);
        kz_append(text, size, "=");
        kz_append_shell_word(text, size, member->text);
    }
    kz_free_members(&members);
    return status == KZ_UNSUPPORTED ? KZ_OK : status;
}

kz_status kz_append_settings(kz_stored_trial trial, char *text, size_t size) {
    KZ_TRY(append_members(trial.params, NULL, text, size));
    return append_members(trial.knobs, trial.variant, text, size);
}

kz_status kz_describe_trial(kz_stored_trial trial, const char *mode, kz_trial_text *name) {
    KZ_TRY(kz_append_settings(trial, name->text, sizeof *name));
    if (*mode && strcmp(mode, "cold") != 0)
        kz_append(name->text, sizeof *name, " (%s)", mode);
    return KZ_OK;
}

const char *kz_precision_to_show(const char *variant, const char *precision) {
    return strcmp(precision, "f32") == 0 || strcmp(precision, variant) == 0 ? "" : precision;
}

kz_word kz_short_commit(const char *commit_id) {
    enum { KEPT = 10, SHORTEST_HASH = 32 };
    size_t digits = strspn(commit_id, "0123456789abcdef");
    if (digits >= SHORTEST_HASH)
        return kz_format("%.*s%s", KEPT, commit_id, commit_id + digits);
    return kz_format("%s", *commit_id ? commit_id : "no commit");
}

kz_word kz_time_text(double microseconds) {
    return microseconds < 1000 ? kz_format("%#.4g", microseconds) : kz_format("%.0f", microseconds);
}
