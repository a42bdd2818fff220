#include "verify/spread.h"

#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t common_divisor(int64_t a, int64_t b) {
    while (a != 1 && b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

void kz_spread_merge(kz_spread *spread, const kz_spread *other) {
    if (other->count == 0)
        return;
    if (spread->count == 0) {
        *spread = *other;
        return;
    }
    spread->period = common_divisor(common_divisor(spread->period, other->period),
                                    llabs(spread->first - other->first));
    spread->count += other->count;
    spread->unwritten += other->unwritten;
    spread->first = kz_min(spread->first, other->first);
    spread->last = kz_max(spread->last, other->last);
    spread->first_column = kz_min(spread->first_column, other->first_column);
    spread->last_column = kz_max(spread->last_column, other->last_column);
}

void kz_spread_add(kz_spread *spread, const kz_view *view, int64_t element, bool unwritten) {
    int64_t column = element % view->columns;
    kz_spread_merge(spread, &(kz_spread){1, element, element, column, column, 0, unwritten});
}

/* Names the stretch [first, last] of `total` things. */
static kz_word stretch(const char *thing, int64_t first, int64_t last, int64_t total) {
    int64_t count = last - first + 1;
    const char *end = first == 0 ? "first" : last == total - 1 ? "last" : NULL;
    if (count == total)
        return kz_format("every %s", thing);
    if (end && count == 1)
        return kz_format("the %s %s", end, thing);
    if (end)
        return kz_format("the %s %" PRId64 " %ss", end, count, thing);
    if (count == 1)
        return kz_format("%s %" PRId64, thing, first);
    return kz_format("%ss %" PRId64 " to %" PRId64, thing, first, last);
}

void kz_describe_spread(const kz_spread *spread, const kz_view *view, char *text, size_t size) {
    int64_t first_row = spread->first / view->columns, last_row = spread->last / view->columns;
    int64_t box = (last_row - first_row + 1) * (spread->last_column - spread->first_column + 1);
    int64_t extent = spread->last - spread->first;
    kz_word rows = stretch("row", first_row, last_row, view->rows);
    kz_word columns = stretch("column", spread->first_column, spread->last_column, view->columns);
    kz_word elements = stretch("element", spread->first, spread->last, view->count);

    kz_append(text, size, "%" PRId64 " of %" PRId64 " wrong: ", spread->count, view->count);
    if (view->rows > 1 && spread->count == box && box < view->count)
        kz_append(text, size, "%s of %s", columns.text, rows.text);
    else if (spread->count == extent + 1)
        kz_append(text, size, "%s", elements.text);
    else if (spread->count > 2 && spread->count == extent / spread->period + 1)
        kz_append(text, size, "one in every %" PRId64 ", from element %" PRId64, spread->period,
                  spread->first);
    else if (view->rows > 1)
        kz_append(text, size, "scattered over %s of %s", columns.text, rows.text);
    else
        kz_append(text, size, "scattered over %s", elements.text);

    if (spread->unwritten == spread->count)
        kz_append(text, size, ", still poisoned");
    else if (spread->unwritten)
        kz_append(text, size, ", %" PRId64 " of them still poisoned", spread->unwritten);
}
