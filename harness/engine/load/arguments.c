#include "load/arguments.h"

#include "cases/case.h"
#include "data/array.h"
#include "load/hashes.h"
#include "model/axes.h"

#include <string.h>

void kz_bind_arguments(const kz_case *c, const kz_buffers *device, uint64_t stamp, void *args) {
    _Static_assert(8 * (2 + KZ_MAX_VIEWS + KZ_MAX_AXES) <= KZ_MAX_ARGS_SIZE, "they always fit");
    union {
        uint64_t stamp;
        void *pointer;
        int64_t integer;
        double real;
    } *field = (void *)((size_t *)args + 1);
    field++->stamp = stamp;
    for (int v = 0; v < device->layout->view_count; v++)
        field++->pointer = device->data[v];
    for (int a = 0; a < kz_axis_count(c->op) - 1; a++)
        if (c->op->axes[a].kind == KZ_REAL && !c->op->axes[a].steers)
            field++->real = c->values[a];
        else if (!c->op->axes[a].steers)
            field++->integer = (int64_t)c->values[a];
}

typedef struct {
    kz_layout layout;          /* of the default case */
    bool varies[KZ_MAX_VIEWS]; /* in type, with some choice */
} buffers;

static kz_status survey(const kz_op *op, buffers *b) {
    kz_case defaults;
    *b = (buffers){0};
    KZ_TRY(kz_default_case(op, 0, &defaults));
    KZ_TRY(kz_case_layout(&defaults, &b->layout));
    for (int a = 0; a < kz_axis_count(op) - 1; a++) {
        const kz_axis *axis = &op->axes[a];
        for (int i = 0; axis->kind == KZ_CHOICE && !axis->steers && axis->choices[i]; i++) {
            kz_case c = defaults;
            kz_layout other;
            c.values[a] = i;
            if (kz_case_layout(&c, &other) != KZ_OK)
                continue;
            for (int v = 0; v < b->layout.view_count && v < other.view_count; v++)
                b->varies[v] |= other.views[v].type != b->layout.views[v].type;
        }
    }
    return KZ_OK;
}

uint64_t kz_arguments_stamp(const kz_op *op) {
    uint64_t hash = 0;
    buffers b;
    if (survey(op, &b) != KZ_OK)
        return 0;
    for (int v = 0; v < b.layout.view_count; v++) {
        const kz_view *view = &b.layout.views[v];
        kz_hash_text(&hash, view->name);
        kz_hash_text(&hash, b.varies[v] ? "any" : kz_type_name(view->type));
        kz_hash_text(&hash, kz_format("%d %d", (int)view->access, view->shape.rank).text);
    }
    for (const kz_axis *axis = op->axes; axis->name; axis++) {
        if (axis->steers)
            continue;
        kz_hash_text(&hash, axis->name);
        kz_hash_text(&hash, kz_format("%d", (int)axis->kind).text);
        for (int i = 0; axis->kind == KZ_CHOICE && axis->choices[i]; i++)
            kz_hash_text(&hash, axis->choices[i]);
    }
    return hash;
}

/* A name that C, C++ or the struct has taken gets an underscore. */
static kz_word field_name(const char *name) {
    static const char taken[] =
        " size stamp auto bool case catch char const default delete do double enum explicit export "
        "extern false float friend goto inline int long mutable namespace new operator private "
        "protected public register restrict short signed sizeof static struct switch template this "
        "throw true typedef typename union unsigned using virtual void volatile I ";
    return kz_format("%s%s", name, strstr(taken, kz_format(" %s ", name).text) ? "_" : "");
}

static void print_buffer(FILE *out, const kz_view *view, bool varies) {
#define ROW(TYPE, name, c_type, ...) [TYPE] = #c_type,
    static const char *const c_types[] = {KZ_TYPE_TABLE(ROW)};
#undef ROW
    static const char *const uses[] = {[KZ_IN] = "in", [KZ_OUT] = "out", [KZ_IN_OUT] = "in, out"};
    kz_word field = kz_format("%s%s *%s;", view->access == KZ_IN ? "const " : "",
                              varies ? "void" : c_types[view->type], field_name(view->name).text);
    fprintf(out, "    %-24s /* %s: %s %s by default */\n", field.text, uses[view->access],
            kz_type_name(view->type), kz_shape_text(view->shape.rank, view->shape.extent).text);
}

static void print_axis(FILE *out, const kz_axis *axis) {
    kz_word field = kz_format("%s %s;", axis->kind == KZ_REAL ? "double" : "int64_t",
                              field_name(axis->name).text);
    fprintf(out, "    %-24s /* ", field.text);
    for (int i = 0; axis->kind == KZ_CHOICE && axis->choices[i]; i++)
        fprintf(out, "%d is %s; ", i, axis->choices[i]);
    fprintf(out, "%s by default */\n", axis->initial);
}

kz_status kz_print_arguments(FILE *out, const kz_op *op) {
    buffers b;
    KZ_TRY(survey(op, &b));
    fputs("typedef struct {\n    size_t size;\n    uint64_t stamp;\n", out);
    for (int v = 0; v < b.layout.view_count; v++)
        print_buffer(out, &b.layout.views[v], b.varies[v]);
    for (const kz_axis *axis = op->axes; axis->name; axis++)
        if (!axis->steers)
            print_axis(out, axis);
    fprintf(out, "} kz_%s_args;\n", op->name);
    return KZ_OK;
}
