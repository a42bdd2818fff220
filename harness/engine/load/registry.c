#include "load/registry.h"

#include "cases/adapter.h"
#include "load/hashes.h"
#include "model/axes.h"
#include "support/speller.h"

#include <string.h>

static kz_status too_many(void) {
    return kz_fail(KZ_BAD_INPUT, "more than %d ops or %d variants", KZ_MOST_OPS, KZ_MOST_VARIANTS);
}

kz_status kz_open_registry(kz_registrar *all, const kz_registry *base) {
    if (base->op_count > KZ_MOST_OPS || base->variant_count > KZ_MOST_VARIANTS)
        return too_many();
    all->registry = (kz_registry){all->ops, base->op_count, all->variants, base->variant_count};
    memcpy(all->ops, base->ops, (size_t)base->op_count * sizeof(const kz_op *));
    memcpy(all->variants, base->variants, (size_t)base->variant_count * sizeof *all->variants);
    return KZ_OK;
}

kz_status kz_check_name(const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    if (name && *name && strlen(name) <= KZ_LONGEST_NAME && !name[strspn(name, allowed)])
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "the name '%.100s' is not 1 to %d letters, digits and underscores",
                   name ? name : "", KZ_LONGEST_NAME);
}

static kz_status require(bool is_there, const char *field) {
    return is_there ? KZ_OK : kz_fail(KZ_BAD_INPUT, "it has no `%s`", field);
}

static kz_status taken_by(const char *file) {
    return kz_fail(KZ_BAD_INPUT, "the name is taken by one %s%s; choose another",
                   file ? "in " : "that is built in", file ? file : "");
}

static kz_status check_axes(const kz_op *op) {
    if (kz_axis_count(op) > KZ_MAX_AXES)
        return kz_fail(KZ_BAD_INPUT, "it has more than %d axes", KZ_MAX_AXES - 1);
    for (int a = 0; a < kz_axis_count(op); a++) {
        const kz_axis *axis = kz_axis_at(op, a);
        KZ_TRY(kz_check_name(axis->name));
        if (kz_axis_index(op, axis->name) != a)
            return kz_fail(KZ_BAD_INPUT, "it has two axes called %s", axis->name);
        if (!axis->initial || !axis->help || (axis->kind == KZ_CHOICE && !axis->choices))
            return kz_fail(KZ_BAD_INPUT, "the axis %s lacks its default, its help or its choices",
                           axis->name);
    }
    kz_case c;
    return kz_default_case(op, 0, &c);
}

static kz_status check_op(const kz_registrar *all, const kz_op *op) {
    KZ_TRY(kz_check_name(op->name));
    for (int o = 0; o < all->registry.op_count; o++)
        if (strcmp(all->ops[o]->name, op->name) == 0)
            return taken_by(all->op_files[o]);
    KZ_TRY(require(op->family, "family"));
    KZ_TRY(kz_check_name(op->family));
    KZ_TRY(require(op->summary, "summary"));
    KZ_TRY(require(op->axes, "axes"));
    KZ_TRY(require(op->layout, "layout"));
    KZ_TRY(require(op->cost, "cost"));
    kz_op_adapter adapter = kz_adapter_of(op);
    KZ_TRY(require(adapter.generate, "generate"));
    KZ_TRY(require(adapter.bind, "bind"));
    KZ_TRY(require(adapter.expect || adapter.properties, op->adapted ? "expect" : "reference"));
    return check_axes(op);
}

kz_status kz_register_op(kz_registrar *all, const char *file, const kz_op *op) {
    if (all->registry.op_count == KZ_MOST_OPS)
        return too_many();
    if (check_op(all, op) != KZ_OK)
        return kz_fail(KZ_BAD_INPUT, "%s: the op %s: %s", file, op->name, kz_message());
    all->op_files[all->registry.op_count] = file;
    all->ops[all->registry.op_count++] = op;
    return KZ_OK;
}

static kz_status check_knobs(const kz_variant *variant) {
    int count = kz_knob_count(variant);
    if (count == KZ_MAX_KNOBS && variant->knobs[count].name)
        return kz_fail(KZ_BAD_INPUT, "it has more than %d knobs", KZ_MAX_KNOBS);
    for (int k = 0; k < count; k++) {
        const kz_knob *knob = &variant->knobs[k];
        KZ_TRY(kz_check_name(knob->name));
        if (!knob->help || knob->initial < knob->min || knob->initial > knob->max)
            return kz_fail(KZ_BAD_INPUT, "the knob %s has no help, or a default outside its range",
                           knob->name);
    }
    return KZ_OK;
}

static kz_status check_variant(const kz_registrar *all, const kz_variant *variant) {
    KZ_TRY(kz_check_name(variant->op));
    KZ_TRY(kz_check_name(variant->name));
    for (int e = 0; e < all->registry.variant_count; e++)
        if (strcmp(all->variants[e].variant->op, variant->op) == 0 &&
            strcmp(all->variants[e].variant->name, variant->name) == 0)
            return taken_by(all->variant_files[e]);
    if ((unsigned)variant->role > KZ_MUTANT || (unsigned)variant->precision >= KZ_PRECISIONS)
        return kz_fail(KZ_BAD_INPUT, "its role or its precision is not one of kzoo's");
    KZ_TRY(require(variant->run, "run"));
    return check_knobs(variant);
}

static kz_status refuse_variant(const char *file, const kz_variant *variant) {
    return kz_fail(KZ_BAD_INPUT, "%s: the variant %s/%s: %s", file, variant->op, variant->name,
                   kz_message());
}

kz_status kz_register_variant(kz_registrar *all, const char *file, kz_registered registered) {
    if (all->registry.variant_count == KZ_MOST_VARIANTS)
        return too_many();
    if (check_variant(all, registered.variant) != KZ_OK)
        return refuse_variant(file, registered.variant);
    registered.is_loaded = file != NULL;
    all->variant_files[all->registry.variant_count] = file;
    all->variants[all->registry.variant_count++] = registered;
    return KZ_OK;
}

/* Argument structs only grow, so a variant may know less of one than its op, but not more. */
static kz_status check_fit(const kz_registrar *all, const kz_variant *variant) {
    kz_speller speller = {.typed = variant->op};
    for (int o = 0; o < all->registry.op_count; o++) {
        if (strcmp(all->ops[o]->name, variant->op) == 0)
            return variant->args_size <= all->ops[o]->args_size
                       ? KZ_OK
                       : kz_fail(KZ_BAD_INPUT, "it was built for arguments that the op lacks");
        kz_speller_offer(&speller, all->ops[o]->name);
    }
    return kz_speller_fail(&speller, "op");
}

kz_status kz_check_registry(const kz_registrar *all) {
    for (int e = 0; e < all->registry.variant_count; e++)
        if (all->variant_files[e] && check_fit(all, all->variants[e].variant) != KZ_OK)
            return refuse_variant(all->variant_files[e], all->variants[e].variant);
    return KZ_OK;
}

kz_word kz_fingerprint(const kz_registry *registry) {
    uint64_t hash = 0;
    for (int o = 0; o < registry->op_count; o++)
        kz_hash_text(&hash, registry->ops[o]->name);
    for (int e = 0; e < registry->variant_count; e++) {
        kz_hash_text(&hash, registry->variants[e].variant->op);
        kz_hash_text(&hash, registry->variants[e].variant->name);
        kz_hash_text(&hash, registry->variants[e].source_hash);
    }
    return kz_hash_word(hash);
}
