/* The questions that both the dispatcher and the harness ask of a variant. */
#include <kzoo/tuned.h>

int kz_knob_count(const kz_variant *variant) {
    int count = 0;
    while (variant->knobs && count < KZ_MAX_KNOBS && variant->knobs[count].name)
        count++;
    return count;
}

void kz_default_knobs(const kz_variant *variant, int64_t knobs[KZ_MAX_KNOBS]) {
    for (int i = 0; i < kz_knob_count(variant); i++)
        knobs[i] = variant->knobs[i].initial;
}

bool kz_knob_allows(const kz_knob *knob, int64_t value) {
    return value == knob->initial || (value >= knob->min && value <= knob->max &&
                                      (knob->step < 2 || value % knob->step == 0));
}

kz_status kz_variant_applies(const kz_variant *variant, const void *args,
                             const kz_context *context) {
    if (variant->device != context->device)
        return kz_fail(KZ_UNSUPPORTED, "runs on %s only",
                       variant->device == KZ_DEVICE_CPU ? "the CPU" : "a GPU");
    if (context->capability < variant->min_capability)
        return kz_fail(KZ_UNSUPPORTED, "needs sm_%d or newer, and this card is sm_%d",
                       variant->min_capability, context->capability);
    if (!variant->supports)
        return KZ_OK;
    kz_set_message("does not support this case");
    return variant->supports(args, context);
}
