/* The standard streams, for the commands that have the records write their answer. */
#ifndef KZOO_CLI_STREAMS_H
#define KZOO_CLI_STREAMS_H

#include "cli/console.h"
#include "cli/options.h"
#include "history/streams.h"

static inline kz_streams kz_standard_streams(const kz_options *options, bool markdown) {
    return (kz_streams){options->json ? KZ_AS_JSON
                        : markdown    ? KZ_AS_MARKDOWN
                                      : KZ_AS_TEXT,
                        stdout,
                        options->json ? stderr : stdout,
                        kz_style_code(KZ_RED),
                        kz_style_code(KZ_GREEN),
                        kz_style_code(KZ_YELLOW),
                        kz_style_code(KZ_DIM),
                        kz_style_code(KZ_PLAIN)};
}

#endif
