#include "load/template.h"

#include "cases/case.h"
#include "support/files.h"
#include "support/speller.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* In these, @NAME@ stands for a part that is printed for the op. */
static const char cuda_text[] =
    "/* A variant of @OP@: @SUMMARY@.\n"
    " *\n"
    " *     kzoo check @OP@/mine --load mine.cu\n"
    " *     kzoo bench @OP@ --load mine.cu\n"
    " *\n"
    " * @FAMILY@.h states the contract, and declares the arguments:\n"
    " *\n"
    "@ARGUMENTS@"
    " */\n"
    "#include \"@FAMILY@.h\"\n"
    "\n"
    "#include <kzoo/launch.cuh>\n"
    "\n"
    "namespace {\n"
    "\n"
    "__global__ void kernel(kz_@OP@_args args) {}\n"
    "\n"
    "/* kz_fail(KZ_UNSUPPORTED, \"why\") skips a case. */\n"
    "kz_status supports(const kz_@OP@_args *args, const kz_context *context) {\n"
    "    return KZ_OK;\n"
    "}\n"
    "\n"
    "enum { BLOCK };\n"
    "const kz_knob knobs[] = {{\"block\", 256, 32, 1024, 32, \"threads a block\"}, {}};\n"
    "\n"
    "kz_status run(const kz_@OP@_args *args, const kz_context *context) {\n"
    "    unsigned blocks = 1, threads = unsigned(context->knobs[BLOCK]);\n"
    "    kernel<<<blocks, threads, 0, kz_stream(context)>>>(*args);\n"
    "    KZ_TRY(kz_launched());\n"
    "    return kz_fail(KZ_FAILED, \"not written yet\"); /* and then KZ_OK */\n"
    "}\n"
    "\n"
    "} // namespace\n"
    "\n"
    "KZ_VARIANT(@OP@, mine, .role = KZ_TUNED, .idea = \"what it does differently\",\n"
    "           .run = run, .supports = supports, .knobs = knobs);\n";

static const char c_text[] =
    "/* A variant of @OP@: @SUMMARY@.\n"
    " *\n"
    " *     kzoo check @OP@/mine --load mine.c\n"
    " *     kzoo bench @OP@ --device cpu --load mine.c\n"
    " *\n"
    " * @FAMILY@.h states the contract, and declares the arguments:\n"
    " *\n"
    "@ARGUMENTS@"
    " */\n"
    "#include \"@FAMILY@.h\"\n"
    "\n"
    "/* kz_fail(KZ_UNSUPPORTED, \"why\") skips a case. */\n"
    "static kz_status supports(const kz_@OP@_args *args, const kz_context *context) {\n"
    "    return KZ_OK;\n"
    "}\n"
    "\n"
    "static kz_status run(const kz_@OP@_args *args, const kz_context *context) {\n"
    "    return kz_fail(KZ_FAILED, \"not written yet\"); /* and then KZ_OK */\n"
    "}\n"
    "\n"
    "KZ_VARIANT(@OP@, mine, .role = KZ_TUNED, .idea = \"what it does differently\",\n"
    "           .run = run, .supports = supports);\n";

static const char python_text[] =
    "# A variant of @OP@: @SUMMARY@.\n"
    "#\n"
    "#     kzoo check @OP@/mine --load mine.py\n"
    "#     kzoo bench @OP@ --load mine.py\n"
    "#\n"
    "# @FAMILY@.h states the contract. The default case has:\n"
    "#\n"
    "@ATTRIBUTES@"
    "\n"
    "import kzoo\n"
    "\n"
    "\n"
    "# arrays=\"torch\" gives tensors, on the CPU or a GPU.\n"
    "@kzoo.variant(\"@OP@\", arrays=\"numpy\", supports=lambda t: True)\n"
    "def mine(t: kzoo.Trial) -> None:\n"
    "    \"\"\"what it does differently\"\"\"\n"
    "    raise NotImplementedError(\"not written yet\")\n";

const char *const kz_language_names[] = {"cuda", "c", "python", NULL};
static const char *const texts[] = {cuda_text, c_text, python_text};

/* The struct as its header has it, with each comment cut off, since comments do not nest. */
static kz_status print_arguments(FILE *out, const kz_op *op) {
    char headers[PATH_MAX], *text;
    size_t size;
    KZ_TRY(kz_installed_path("include/kzoo/zoo", headers));
    kz_path folder = kz_join(headers, op->family);
    if (kz_read_file(kz_join(folder.text, kz_format("%s.h", op->family).text).text, &text, &size) !=
        KZ_OK)
        return KZ_ENVIRONMENT;
    const char *end = strstr(text, kz_format("} kz_%s_args;", op->name).text), *line = end;
    while (line && line > text && !kz_starts_with(line, "typedef struct"))
        line--;
    for (; line && line <= end; line += strcspn(line, "\n") + 1) {
        int length = (int)strcspn(line, "/\n");
        while (length > 0 && line[length - 1] == ' ')
            length--;
        if (memchr(line, ';', (size_t)length) || memchr(line, '{', (size_t)length))
            fprintf(out, " *     %.*s\n", length, line);
    }
    free(text);
    return KZ_OK;
}

static kz_status print_attributes(FILE *out, const kz_op *op) {
    static const char *const accesses[] = {
        [KZ_IN] = "input", [KZ_OUT] = "output", [KZ_IN_OUT] = "input and output"};
    kz_case c;
    kz_layout layout;
    KZ_TRY(kz_default_case(op, 0, &c));
    KZ_TRY(kz_case_layout(&c, &layout));
    for (int v = 0; v < layout.view_count; v++) {
        const kz_view *view = &layout.views[v];
        fprintf(out, "#     t.%-24s %s, %s [", view->name, accesses[view->access],
                kz_type_name(view->type));
        for (int d = 0; d < view->shape.rank; d++)
            fprintf(out, "%s%" PRId64, d ? ", " : "", view->shape.extent[d]);
        fputs("]\n", out);
    }
    fputs("#\n", out);
    for (int a = 0; a < kz_axis_count(op); a++) {
        const kz_axis *axis = kz_axis_at(op, a);
        kz_word value = kz_value_json(axis, c.values[a]);
        fprintf(out, "#     t.%-24s %s\n", kz_format("%s == %s", axis->name, value.text).text,
                axis->help);
    }
    return KZ_OK;
}

static bool take(const char **text, const char *mark) {
    bool found = kz_starts_with(*text, mark);
    *text += found ? strlen(mark) : 0;
    return found;
}

static kz_status print_file(FILE *out, const char *text, const kz_op *op) {
    while (*text)
        if (take(&text, "@OP@"))
            fputs(op->name, out);
        else if (take(&text, "@FAMILY@"))
            fputs(op->family, out);
        else if (take(&text, "@SUMMARY@"))
            fputs(op->summary, out);
        else if (take(&text, "@ARGUMENTS@"))
            KZ_TRY(print_arguments(out, op));
        else if (take(&text, "@ATTRIBUTES@"))
            KZ_TRY(print_attributes(out, op));
        else
            fputc(*text++, out);
    return KZ_OK;
}

kz_status kz_write_template(FILE *out, const kz_registry *registry, const char *op, int language) {
    kz_speller speller = {.typed = op};
    for (int o = 0; o < registry->op_count; o++) {
        if (strcmp(registry->ops[o]->name, op) == 0)
            return print_file(out, texts[language], registry->ops[o]);
        kz_speller_offer(&speller, registry->ops[o]->name);
    }
    return kz_speller_fail(&speller, "op");
}
