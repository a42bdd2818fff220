/* `skips` and `unjudged`: what a nightly job asks besides the regressions. */
#include "history/night.h"

#include "cli/streams.h"

typedef struct {
    const char *since;
} settings;

static const settings defaults;

static const kz_option own_options[] = {
    {"--since", "TIME", kz_text_option, offsetof(settings, since), KZ_SINCE_HELP}, {0}};

static kz_status ask(const kz_options *options,
                     kz_status (*question)(const kz_night *, const kz_streams *)) {
    const settings *own = options->own;
    kz_streams streams = kz_standard_streams(options, false);
    kz_night night;
    kz_status status = kz_open_night(&night, kz_database_path(options), options->label, own->since);
    if (status == KZ_OK)
        status = question(&night, &streams);
    kz_close_database(&night.db);
    return status;
}

static kz_status skips(const kz_options *options) {
    return ask(options, kz_find_new_skips);
}

static kz_status unjudged(const kz_options *options) {
    return ask(options, kz_review_night);
}

KZ_COMMAND(skips, .order = 95, .run = skips,
           .summary = "list the cases that passed before, and are now skipped",
           .description =
               "Looks at each skip since a given time, and at the last result before that\n"
               "time for the same case, label and model of device. Exits 1 if that was a pass.\n"
               "A variant that is left out of a case's benchmark counts as skipped; --json gives\n"
               "its last result.\n",
           .examples = "  kzoo skips --label nightly\n", .shared = "--db --label --json",
           KZ_OWN(own_options, defaults));

KZ_COMMAND(unjudged, .order = 96, .run = unjudged,
           .summary = "say whether the latest times were judged, and why not",
           .description =
               "`regressions` is silent about a time that it left out, or had nothing to set\n"
               "against. This looks at each time since a given one, and exits 1 if there is none,\n"
               "or if a slowdown could have gone unseen. A history's first night passes.\n",
           .examples = "  kzoo unjudged --label nightly\n", .shared = "--db --label --json",
           KZ_OWN(own_options, defaults));
