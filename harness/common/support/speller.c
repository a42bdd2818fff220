#include "support/speller.h"

#include "support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The letters to add, drop, change or swap, ignoring case and all past the first LONGEST. */
static int edit_distance(const char *from, const char *to) {
    enum { LONGEST = 96 };
    int height = (int)strnlen(from, LONGEST), width = (int)strnlen(to, LONGEST);
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= height; i++)
        for (int j = 0; j <= width; j++) {
            int64_t best = i + j;
            if (i > 0 && j > 0)
                best = kz_min(cost[i - 1][j - 1] + !same_letter(from[i - 1], to[j - 1]),
                              kz_min(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(from[i - 1], to[j - 2]) &&
                same_letter(from[i - 2], to[j - 1]))
                best = kz_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (int)best;
        }
    return cost[height][width];
}

void kz_speller_offer(kz_speller *speller, const char *name) {
    int distance = edit_distance(speller->typed, name), place = 0;
    for (int i = 0; i < speller->count; i++) {
        if (strcmp(speller->nearest[i].name, name) == 0)
            return;
        place += speller->nearest[i].distance <= distance;
    }
    if (place == KZ_COUNT(speller->nearest))
        return;
    speller->count += speller->count < KZ_COUNT(speller->nearest);
    for (int i = speller->count - 1; i > place; i--)
        speller->nearest[i] = speller->nearest[i - 1];
    snprintf(speller->nearest[place].name, sizeof speller->nearest[place].name, "%s", name);
    speller->nearest[place].distance = distance;
}

kz_status kz_speller_fail(const kz_speller *speller, const char *what) {
    char names[sizeof speller->nearest] = "";
    for (int i = 0; i < speller->count; i++)
        kz_append(names, sizeof names, "%s%s", i ? ", " : "; nearest: ", speller->nearest[i].name);
    return kz_fail(KZ_BAD_INPUT, "unknown %s '%.100s'%s", what, speller->typed, names);
}
