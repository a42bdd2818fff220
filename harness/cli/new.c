/* `new`: print a file to start a variant or an op from. */
#include "cli/options.h"
#include "handle/handle.h"
#include "load/template.h"

typedef struct {
    int language; /* -1 if not given */
    bool op;
} settings;

static kz_status run(const kz_options *options) {
    if (options->operands.count != 1)
        return kz_fail(KZ_BAD_INPUT, "new takes one op; `kzoo list` shows them");
    const settings *own = options->own;
    kz_language usual = own->op ? KZ_IN_PYTHON : KZ_IN_CUDA;
    return (own->op ? kz_write_op_template : kz_write_variant_template)(
        stdout, &options->harness->loader.registrar, options->operands.words[0],
        own->language < 0 ? usual : (kz_language)own->language);
}

static const settings defaults = {.language = -1};

static const kz_option own_options[] = {
    {"--lang", "cuda|c|python", kz_choice_option, offsetof(settings, language),
     "the file's language (default: cuda, or python with --op)",
     .values = {.choices = kz_language_names}},
    {"--op", NULL, kz_flag_option, offsetof(settings, op), "start a new op of that name"},
    {0}};

KZ_COMMAND(
    new, .order = 140, .run = run, .arguments = "OP",
    .summary = "print a file to start a variant or an op from",
    .description = "The file is for --load. A variant compiles, and fails until it is filled in.\n",
    .examples = "  kzoo new OP > mine.cu\n"
                "  kzoo new OP --lang python > mine.py\n"
                "  kzoo new my_op --op > my_op.py\n"
                "  kzoo new my_op --load my_op.py > mine.cu\n",
    .shared = "--load", KZ_OWN(own_options, defaults));
