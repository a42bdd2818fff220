#include "model/results.h"

#include "support/utf8.h"

const char *kz_verdict_name(kz_verdict verdict) {
    static const char *const names[KZ_VERDICTS] = {"pass",    "fail", "crash",
                                                   "timeout", "skip", "unverified"};
    return names[verdict];
}

void kz_explain(const kz_result *result, char text[KZ_EXPLANATION_SIZE]) {
    text[0] = '\0';
    kz_append(text, KZ_EXPLANATION_SIZE, "%s%s%s", result->detail,
              result->repeat[0] ? "; repeat: " : "", result->repeat);
}

kz_status kz_check_label(const char *option, const char *text) {
    enum { LONGEST = 200 };
    if (!*text || strlen(text) > LONGEST || !kz_is_plain_text(text))
        return kz_fail(KZ_BAD_INPUT, "%s takes up to %d bytes of UTF-8, with no control characters",
                       option, LONGEST);
    return KZ_OK;
}
