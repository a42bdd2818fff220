#include "history/kernels.h"

#include "history/selection.h"
#include "store/members.h"

#include <math.h>

/* An imported result may hold anything, and what is no time counts as 0. */
static double time_of(const kz_json_member *kernel) {
    kz_members figures = {0};
    bool is_object =
        kernel->kind == KZ_JSON_OBJECT && kz_read_members(kernel->text, &figures) == KZ_OK;
    const char *text = is_object ? kz_member_text(&figures, "time_us") : NULL;
    double time_us = text ? kz_read_number(text, NULL) : 0;
    kz_free_members(&figures);
    return time_us > 0 && time_us < 1e100 ? time_us : 0;
}

static void set_name(kz_kernel_change *change, int side, const char *name) {
    change->names[side][0] = '\0';
    kz_append(change->names[side], sizeof change->names[side], "%s", name);
}

static double growth(const kz_kernel_change *change) {
    return change->times_us[1] - change->times_us[0];
}

/* A new template argument renames a kernel, so those that only one side has count as one. */
static kz_kernel_change largest_change(const kz_members sides[2], double sign,
                                       double totals_us[2]) {
    kz_kernel_change largest = {0}, unmatched = {0};
    for (int side = 0; side < 2; side++) {
        double longest_us = 0;
        for (int i = 0; i < sides[side].count; i++) {
            const kz_json_member *own = &sides[side].at[i];
            const kz_json_member *other = kz_find_member(&sides[!side], own->key);
            double time_us = time_of(own);
            totals_us[side] += time_us;
            if (!other) {
                unmatched.times_us[side] += time_us;
                if (time_us > longest_us)
                    set_name(&unmatched, side, own->key);
                longest_us = fmax(longest_us, time_us);
            } else if (side == 1 && sign * (time_us - time_of(other)) > sign * growth(&largest)) {
                largest = (kz_kernel_change){.times_us = {time_of(other), time_us}};
                set_name(&largest, 0, own->key);
                set_name(&largest, 1, own->key);
            }
        }
    }
    return sign * growth(&unmatched) > sign * growth(&largest) ? unmatched : largest;
}

/* It must account for a quarter of the change. Where the other kernels take a fair part of the time
 * and moved by nearly the same factor, as under a slower clock, it is only the longest of them. */
static bool stands_out(const kz_kernel_change *c, const double totals_us[2], double change_us) {
    double rest_us = totals_us[0] - c->times_us[0];
    double rest_growth = totals_us[1] - totals_us[0] - growth(c);
    bool all_alike =
        rest_us > 0.1 * totals_us[0] && rest_growth / rest_us * c->times_us[0] / growth(c) > 0.75;
    return growth(c) / change_us >= 0.25 && !all_alike;
}

kz_kernel_change kz_find_changed_kernel(const char *before, const char *after, double change_us) {
    enum { MOST_KERNELS = 1000 }; /* far more than kzoo stores, and matching is quadratic */
    kz_members sides[2] = {{0}};
    kz_kernel_change change = {0};
    double totals_us[2] = {0};
    if (*before && *after && change_us != 0 && kz_read_members(before, &sides[0]) == KZ_OK &&
        kz_read_members(after, &sides[1]) == KZ_OK &&
        kz_max(sides[0].count, sides[1].count) <= MOST_KERNELS)
        change = largest_change(sides, copysign(1, change_us), totals_us);
    kz_free_members(&sides[0]);
    kz_free_members(&sides[1]);
    bool known = totals_us[0] > 0 && totals_us[1] > 0 && growth(&change) != 0;
    return known && stands_out(&change, totals_us, change_us) ? change : (kz_kernel_change){0};
}

static void append_name(const char *lead, const char *name, int longest, char *text, size_t size) {
    int length = (int)strnlen(name, (size_t)longest);
    while (length > 0 && ((unsigned char)name[length] & 0xC0) == 0x80) /* within a character */
        length--;
    kz_append(text, size, "%s%.*s%s", lead, length, name, name[length] ? "..." : "");
}

void kz_append_kernel_change(const kz_kernel_change *change, int longest, char *text, size_t size) {
    const char *old = change->names[0], *new = change->names[1];
    kz_word old_us = kz_time_text(change->times_us[0]), new_us = kz_time_text(change->times_us[1]);
    if (!*old && !*new)
        return;
    append_name("kernel ", kz_changed_kernel_name(change), longest, text, size);
    if (!*old || !*new) {
        kz_append(text, size, " is %s (%s us)", *new ? "new" : "gone",
                  (*new ? new_us : old_us).text);
    } else if (strcmp(old, new) == 0) {
        kz_append(text, size, " went from %s to %s us", old_us.text, new_us.text);
    } else {
        append_name(" replaced ", old, longest, text, size);
        kz_append(text, size, " (%s → %s us)", old_us.text, new_us.text);
    }
}
