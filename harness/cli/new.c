/* `new`: print a file to start a variant from. */
#include "cli/options.h"
#include "load/template.h"

typedef struct {
    int language;
} settings;

static kz_status run(const kz_options *options) {
    if (options->operands.count != 1)
        return kz_fail(KZ_BAD_INPUT, "new takes one op; `kzoo list` shows them");
    const settings *own = options->own;
    return kz_write_template(stdout, options->registry, options->operands.words[0], own->language);
}

static const settings defaults;

static const kz_option own_options[] = {
    {"--lang", "cuda|c|python", kz_choice_option, offsetof(settings, language),
     "the file's language (default: cuda)", .values = {.choices = kz_language_names}},
    {0}};

KZ_COMMAND(new, .order = 140, .run = run, .arguments = "OP",
           .summary = "print a file to start a variant from",
           .description = "The file is for --load. It compiles, and fails until it is filled in.\n",
           .examples = "  kzoo new OP > mine.cu\n"
                       "  kzoo new OP --lang python > mine.py\n",
           KZ_OWN(own_options, defaults));
