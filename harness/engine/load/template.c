#include "load/template.h"

#include "cases/case.h"
#include "load/arguments.h"
#include "load/python_ops.h"
#include "load/template_texts.h"
#include "support/files.h"
#include "support/speller.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *const kz_language_names[] = {"cuda", "c", "python", NULL};

typedef struct {
    const char *op_name;
    const kz_op *op;  /* NULL if the file starts one */
    const char *file; /* that the op was loaded from, or NULL */
    kz_word variant;
} subject;

/* Where kz_OP_args starts in a source, or NULL. `end` is where its last line starts. */
static const char *find_struct(const char *text, const kz_op *op, const char **end) {
    const char *line = *end = strstr(text, kz_format("} kz_%s_args;", op->name).text);
    while (line && line > text && !kz_starts_with(line, "typedef struct"))
        line--;
    return line;
}

/* The struct as its header has it, with each comment cut off, since comments do not nest. */
static kz_status print_zoo_arguments(FILE *out, const kz_op *op) {
    char headers[PATH_MAX], *text;
    size_t size;
    KZ_TRY(kz_installed_path("include/kzoo/zoo", headers));
    kz_path folder = kz_join(headers, op->family);
    if (kz_read_file(kz_join(folder.text, kz_format("%s.h", op->family).text).text, &text, &size) !=
        KZ_OK)
        return KZ_ENVIRONMENT;
    fprintf(out, " * %s.h states the contract, and declares the arguments:\n *\n", op->family);
    const char *end, *line = find_struct(text, op, &end);
    for (; line && line <= end; line += strcspn(line, "\n") + 1) {
        int length = (int)strcspn(line, "/\n");
        while (length > 0 && line[length - 1] == ' ')
            length--;
        if (memchr(line, ';', (size_t)length) || memchr(line, '{', (size_t)length))
            fprintf(out, " *     %.*s\n", length, line);
    }
    fprintf(out, " */\n#include \"%s.h\"\n", op->family);
    free(text);
    return KZ_OK;
}

/* From the op's source, or else from its family's header beside that. */
static kz_status copy_arguments(FILE *out, const subject *s) {
    kz_path header = {""};
    kz_append(header.text, sizeof header.text, "%.*s%s.h", (int)(kz_last_name(s->file) - s->file),
              s->file, s->op->family);
    const char *const files[] = {s->file, header.text};
    for (int i = 0; i < KZ_COUNT(files); i++) {
        char *text;
        size_t size;
        if (kz_read_file(files[i], &text, &size) != KZ_OK)
            continue;
        const char *end, *start = find_struct(text, s->op, &end);
        if (start)
            fprintf(out, "%.*s} kz_%s_args;\n", (int)(end - start), start, s->op_name);
        free(text);
        if (start)
            return KZ_OK;
    }
    return kz_fail(KZ_BAD_INPUT, "neither %s nor %s declares kz_%s_args", s->file, header.text,
                   s->op_name);
}

/* It ends the file's opening comment. */
static kz_status print_arguments(FILE *out, const subject *s) {
    if (!s->file)
        return print_zoo_arguments(out, s->op);
    bool is_python = kz_is_python_op(s->op);
    fprintf(out, " * The struct is a copy, so print it again if the op changes.%s\n */\n",
            is_python ? " Its arrays are dense\n * and row-major, and may start at any element."
                      : "");
    fputs("#include <kzoo/variant.h>\n\n", out);
    return is_python ? kz_print_arguments(out, s->op) : copy_arguments(out, s);
}

static void print_staleness_check(FILE *out, const subject *s) {
    if (!s->file)
        return;
    if (kz_is_python_op(s->op))
        fprintf(out, "    if (args->stamp != UINT64_C(0x%016" PRIx64 "))\n",
                kz_arguments_stamp(s->op));
    else
        fputs("    if (args->size != sizeof *args)\n", out);
    fputs(
        "        return kz_fail(KZ_FAILED, \"the op's arguments have changed; see `kzoo new`\");\n",
        out);
}

/* The name goes into a comment, which it must not end. */
static void print_file_name(FILE *out, const char *path) {
    for (const char *c = kz_last_name(path); *c; c++)
        fputc(iscntrl((unsigned char)*c) ? '?' : *c, out);
}

/* Likewise. */
static void print_summary(FILE *out, const char *summary) {
    for (const char *c = summary; *c; c++)
        fputc(iscntrl((unsigned char)*c) || (*c == '*' && c[1] == '/') ? ' ' : *c, out);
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

static kz_status print_file(FILE *out, const char *text, const subject *s) {
    while (*text)
        if (take(&text, "@OP@")) {
            fputs(s->op_name, out);
        } else if (!s->op) { /* an op's own file has no other part */
            size_t length = 1 + strcspn(text + 1, "@");
            fwrite(text, 1, length, out);
            text += length;
        } else if (take(&text, "@NAME@")) {
            fputs(s->variant.text, out);
        } else if (take(&text, "@LOAD@")) {
            fputs(s->file ? "--load " : "", out);
            print_file_name(out, s->file ? s->file : "");
            fputs(s->file ? " " : "", out);
        } else if (take(&text, "@CONTRACT@")) {
            print_file_name(out, s->file ? s->file : kz_format("%s.h", s->op->family).text);
        } else if (take(&text, "@SUMMARY@")) {
            print_summary(out, s->op->summary);
        } else if (take(&text, "@ARRAYS@")) {
            fputs(kz_is_python_op(s->op) ? "torch" : "numpy", out);
        } else if (take(&text, "@ARGUMENTS@")) {
            KZ_TRY(print_arguments(out, s));
        } else if (take(&text, "@STALENESS@")) {
            print_staleness_check(out, s);
        } else if (take(&text, "@ATTRIBUTES@")) {
            KZ_TRY(print_attributes(out, s->op));
        } else {
            fputc(*text++, out);
        }
    return KZ_OK;
}

/* "mine", unless the op has a variant of that name. */
static kz_word free_name(const kz_registry *registry, const char *op) {
    for (int number = 1;; number++) {
        kz_word name = number == 1 ? kz_format("mine") : kz_format("mine%d", number);
        bool is_taken = false;
        for (int v = 0; v < registry->variant_count; v++)
            is_taken |= strcmp(registry->variants[v].variant->op, op) == 0 &&
                        strcmp(registry->variants[v].variant->name, name.text) == 0;
        if (!is_taken)
            return name;
    }
}

kz_status kz_write_variant_template(FILE *out, const kz_registrar *all, const char *op,
                                    kz_language language) {
    kz_speller speller = {.typed = op};
    for (int o = 0; o < all->registry.op_count; o++) {
        if (strcmp(all->ops[o]->name, op) == 0)
            return print_file(
                out, kz_variant_texts[language],
                &(subject){op, all->ops[o], all->op_files[o], free_name(&all->registry, op)});
        kz_speller_offer(&speller, all->ops[o]->name);
    }
    kz_speller_fail(&speller, "op");
    return kz_fail(KZ_BAD_INPUT, "%s; to start a new op, add --op", kz_message());
}

kz_status kz_write_op_template(FILE *out, const kz_registrar *all, const char *op,
                               kz_language language) {
    if (!kz_op_texts[language])
        return kz_fail(KZ_BAD_INPUT, "an op is written in python or c");
    KZ_TRY(kz_check_name(op));
    if (isdigit((unsigned char)op[0]))
        return kz_fail(KZ_BAD_INPUT, "the name '%s' starts with a digit", op);
    if (kz_find_op(&all->registry, op))
        return kz_fail(KZ_BAD_INPUT, "there is an op called %s; choose another name", op);
    return print_file(out, kz_op_texts[language], &(subject){op});
}
