#include "report/site.h"

#include "support/arrays.h"
#include "support/host.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static void run_out_of_memory(kz_site *site) {
    if (site->status == KZ_OK)
        site->status = kz_out_of_memory();
}

void *kz_push(kz_site *site, kz_list *list, size_t size) {
    if (kz_grow(&list->items, list->count, size) != KZ_OK) {
        run_out_of_memory(site);
        return NULL;
    }
    return memset((char *)list->items + (size_t)list->count++ * size, 0, size);
}

void kz_sort(kz_list *list, size_t size, int (*compare)(const void *, const void *)) {
    if (list->count)
        qsort(list->items, (size_t)list->count, size, compare);
}

const char *kz_keep(kz_site *site, const char *text, const char *before) {
    if (!text || !*text)
        return "";
    if (before && strcmp(text, before) == 0)
        return before;
    char **kept = kz_push(site, &site->texts, sizeof *kept);
    if (kept)
        *kept = strdup(text);
    if (kept && *kept)
        return *kept;
    run_out_of_memory(site);
    return "";
}

const char *kz_whole_text(kz_site *site, sqlite3_str *string) {
    if (sqlite3_str_errcode(string) != SQLITE_OK)
        run_out_of_memory(site);
    return kz_string_text(string);
}

void kz_save(kz_site *site, const char *file, const char *text) {
    if (site->status == KZ_OK)
        site->status = kz_write_draft(&site->folder, file, text);
}

void kz_site_rows(kz_site *site, const char *sql, const kz_field *field, kz_row_visitor visit,
                  void *closure) {
    if (site->status == KZ_OK && kz_interrupted)
        site->status = kz_fail(KZ_INTERRUPTED, "interrupted");
    if (site->status != KZ_OK)
        return;
    kz_field fields[2] = {kz_text_field("", site->report->filter.label)};
    if (field)
        fields[1] = *field;
    int count = field ? 2 : strstr(sql, "?1") != NULL;
    kz_status status = kz_query_rows(site->report->db, sql, fields, count, visit, closure);
    if (site->status == KZ_OK)
        site->status = status;
}

void kz_free_site(kz_site *site) {
    for (int i = 0; i < site->texts.count; i++)
        free(((char **)site->texts.items)[i]);
    kz_list *lists[] = {&site->texts, &site->palette, &site->times,     &site->cases,
                        &site->ops,   &site->models,  &site->sparklines};
    for (int i = 0; i < KZ_COUNT(lists); i++)
        free(lists[i]->items);
    tdestroy(site->commits, free);
    kz_free_queue(&site->queue);
    kz_close_folder(&site->folder);
}
