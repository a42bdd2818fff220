#include "model/axes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const kz_axis offset_axis = {
    "offset", "0", "elements by which every buffer is moved off its alignment", .max = 1 << 20};

const kz_op *kz_find_op(const kz_registry *registry, const char *name) {
    for (int i = 0; i < registry->op_count; i++)
        if (strcmp(registry->ops[i]->name, name) == 0)
            return registry->ops[i];
    return NULL;
}

int kz_axis_count(const kz_op *op) {
    int count = 0;
    while (op->axes && count < KZ_MAX_AXES - 1 && op->axes[count].name)
        count++;
    return count + 1;
}

const kz_axis *kz_axis_at(const kz_op *op, int index) {
    return index == kz_axis_count(op) - 1 ? &offset_axis : &op->axes[index];
}

int kz_axis_index(const kz_op *op, const char *name) {
    int own = kz_axis_count(op) - 1;
    for (int i = 0; i < own; i++)
        if (strcmp(op->axes[i].name, name) == 0)
            return i;
    return strcmp(name, offset_axis.name) == 0 ? own : -1;
}

static int required_axis(const kz_case *c, const char *axis) {
    int index = kz_axis_index(c->op, axis);
    if (index < 0) {
        fprintf(stderr, "kzoo: %s asks for an axis '%s' that it does not declare\n", c->op->name,
                axis);
        abort();
    }
    return index;
}

double kz_real(const kz_case *c, const char *axis) {
    return c->values[required_axis(c, axis)];
}

int64_t kz_integer(const kz_case *c, const char *axis) {
    return (int64_t)kz_real(c, axis);
}

bool kz_is(const kz_case *c, const char *axis, const char *choice) {
    int index = required_axis(c, axis);
    return strcmp(kz_value_text(kz_axis_at(c->op, index), c->values[index]).text, choice) == 0;
}

kz_status kz_default_case(const kz_op *op, uint64_t seed, kz_case *c) {
    *c = (kz_case){.op = op, .seed = seed};
    kz_value_list list;
    for (int i = 0; i < kz_axis_count(op); i++) {
        KZ_TRY(kz_parse_values(kz_axis_at(op, i), kz_axis_at(op, i)->initial, &list));
        c->values[i] = list.values[0];
    }
    return KZ_OK;
}

uint32_t kz_optional_axes(const kz_case *c) {
    kz_case plain;
    uint32_t axes = 0;
    kz_default_case(c->op, 0, &plain); /* registration has checked the defaults */
    for (int i = 0; i < kz_axis_count(c->op); i++) {
        const kz_axis *axis = kz_axis_at(c->op, i);
        if ((axis->optional && c->values[i] != plain.values[i]) ||
            (axis->optional_choice && c->values[i] == axis->optional_choice))
            axes |= 1U << i;
    }
    return axes;
}

void kz_append_axes(const kz_case *c, uint32_t mask, char *text, size_t size) {
    const char *separator = "";
    for (int i = 0; i < kz_axis_count(c->op); i++) {
        if (!((mask & ~c->moot) >> i & 1))
            continue;
        const kz_axis *axis = kz_axis_at(c->op, i);
        kz_append(text, size, "%s%s=%s", separator, axis->name,
                  kz_value_text(axis, c->values[i]).text);
        separator = " ";
    }
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const kz_member *)a)->key.text, ((const kz_member *)b)->key.text);
}

void kz_object_json(kz_member *members, int count, char *json, size_t size) {
    qsort(members, (size_t)count, sizeof *members, by_key);
    snprintf(json, size, "{");
    for (int i = 0; i < count; i++)
        kz_append(json, size, "%s\"%s\":%s", i ? "," : "", members[i].key.text,
                  members[i].json.text);
    kz_append(json, size, "}");
}

void kz_case_json(const kz_case *c, char *json, size_t size) {
    kz_member members[KZ_MAX_AXES + 1];
    int count = kz_axis_count(c->op);
    for (int i = 0; i < count; i++) {
        const kz_axis *axis = kz_axis_at(c->op, i);
        members[i] =
            (kz_member){kz_format("%s", axis->name),
                        c->moot >> i & 1 ? kz_format("null") : kz_value_json(axis, c->values[i])};
    }
    if (c->input_hash)
        members[count++] =
            (kz_member){{"input_hash"}, kz_format("\"%016" PRIx64 "\"", c->input_hash)};
    kz_object_json(members, count, json, size);
}
