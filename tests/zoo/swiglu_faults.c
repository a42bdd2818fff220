/* SwiGLU variants for the CPU that test the harness itself. Unlike the mutants in zoo/, they may
 * crash, hang, be right, or expect dtype=f32 and a few rows and columns. */
#include <swiglu/swiglu.h>

#include <fcntl.h>
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef const kz_swiglu_fwd_args *forward;

static float *output(forward args, int64_t row, int64_t column) {
    return (float *)args->c + row * args->c_stride + column;
}

static kz_status right(forward args, const kz_context *context) {
    return kz_swiglu_fwd(args, context);
}

/* ---- Wrong values ---- */

static kz_status idle(forward args, const kz_context *context) {
    return KZ_OK;
}

static kz_status one_wrong(forward args, const kz_context *context) {
    KZ_TRY(right(args, context));
    *output(args, args->rows - 1, 2) *= 1.0001F;
    return KZ_OK;
}

/* Works only where it sees one of the first two poisons, and so would take no time to speak of. */
static kz_status lazy(forward args, const kz_context *context) {
    unsigned char first = *(unsigned char *)args->c;
    return first == 0xFF || first == 0x7B ? right(args, context) : KZ_OK;
}

static kz_status rounds_down(forward args, const kz_context *context) {
    KZ_TRY(right(args, context));
    return fesetround(FE_DOWNWARD) ? KZ_FAILED : KZ_OK;
}

/* ---- Stray writes ---- */

static kz_status past_end(forward args, const kz_context *context) {
    *output(args, args->rows, 0) = 0;
    return right(args, context);
}

static kz_status before_start(forward args, const kz_context *context) {
    *output(args, 0, -1) = 0;
    return right(args, context);
}

/* Would go unseen if all guard zones held the same bytes. */
static kz_status guard_to_guard(forward args, const kz_context *context) {
    memcpy(output(args, args->rows, 0), (const float *)args->a + args->rows * args->a_stride, 4);
    return right(args, context);
}

static kz_status into_padding(forward args, const kz_context *context) {
    *output(args, 1, args->cols) = 0;
    return right(args, context);
}

static kz_status edits_input(forward args, const kz_context *context) {
    KZ_TRY(right(args, context));
    ((unsigned char *)args->b)[(args->b_stride + 4) * sizeof(float)] ^= 1;
    return KZ_OK;
}

/* ---- Worse ---- */

/* Verification makes two launches before the timing and one after, so only timing gets this far. */
static bool is_being_timed(unsigned *launches) {
    return ++*launches > 3;
}

static kz_status late_stray(forward args, const kz_context *context) {
    static unsigned launches;
    return (is_being_timed(&launches) ? past_end : right)(args, context);
}

/* Like a race, which loses one launch in many. */
static kz_status one_bad_sample(forward args, const kz_context *context) {
    static unsigned launches;
    return (++launches == 5 ? one_wrong : right)(args, context);
}

/* A file in the current folder makes sure that no later worker does it again. */
static kz_status strays_once(forward args, const kz_context *context) {
    static unsigned launches;
    int file = is_being_timed(&launches) ? open("strayed", O_CREAT | O_EXCL, 0600) : -1;
    if (file < 0)
        return right(args, context);
    close(file);
    return before_start(args, context);
}

static kz_status crash(forward args, const kz_context *context) {
    signal(SIGSEGV, SIG_DFL); /* past a sanitizer's handler */
    return raise(SIGSEGV) ? KZ_FAILED : KZ_OK;
}

static kz_status late_crash(forward args, const kz_context *context) {
    static unsigned launches;
    return (is_being_timed(&launches) ? crash : right)(args, context);
}

static kz_status quit(forward args, const kz_context *context) {
    _exit(0);
}

static kz_status hang(forward args, const kz_context *context) {
    while (args->rows > 1)
        sleep(1);
    return right(args, context);
}

static kz_status refuse(forward args, const kz_context *context) {
    return kz_fail(KZ_FAILED, "too many threads");
}

static kz_status late_refusal(forward args, const kz_context *context) {
    static unsigned launches;
    return (is_being_timed(&launches) ? refuse : right)(args, context);
}

static kz_status chatty(forward args, const kz_context *context) {
    puts("debugging");
    return right(args, context);
}

KZ_VARIANT(swiglu_fwd, idle, .role = KZ_MUTANT, .run = idle);
KZ_VARIANT(swiglu_fwd, one_wrong, .role = KZ_MUTANT, .run = one_wrong);
KZ_VARIANT(swiglu_fwd, lazy, .role = KZ_MUTANT, .run = lazy);
KZ_VARIANT(swiglu_fwd, rounds_down, .role = KZ_MUTANT, .run = rounds_down);
KZ_VARIANT(swiglu_fwd, one_bad_sample, .role = KZ_MUTANT, .run = one_bad_sample);
KZ_VARIANT(swiglu_fwd, strays_once, .role = KZ_MUTANT, .run = strays_once);
KZ_VARIANT(swiglu_fwd, past_end, .role = KZ_MUTANT, .run = past_end);
KZ_VARIANT(swiglu_fwd, before_start, .role = KZ_MUTANT, .run = before_start);
KZ_VARIANT(swiglu_fwd, guard_to_guard, .role = KZ_MUTANT, .run = guard_to_guard);
KZ_VARIANT(swiglu_fwd, into_padding, .role = KZ_MUTANT, .run = into_padding);
KZ_VARIANT(swiglu_fwd, edits_input, .role = KZ_MUTANT, .run = edits_input);
KZ_VARIANT(swiglu_fwd, late_stray, .role = KZ_MUTANT, .run = late_stray);
KZ_VARIANT(swiglu_fwd, crash, .role = KZ_MUTANT, .run = crash);
KZ_VARIANT(swiglu_fwd, late_crash, .role = KZ_MUTANT, .run = late_crash);
KZ_VARIANT(swiglu_fwd, quit, .role = KZ_MUTANT, .run = quit);
KZ_VARIANT(swiglu_fwd, hang, .role = KZ_MUTANT, .run = hang);
KZ_VARIANT(swiglu_fwd, refuse, .role = KZ_MUTANT, .run = refuse);
KZ_VARIANT(swiglu_fwd, late_refusal, .role = KZ_MUTANT, .run = late_refusal);
KZ_VARIANT(swiglu_fwd, chatty, .role = KZ_MUTANT, .run = chatty);
KZ_VARIANT(swiglu_fwd, loose, .role = KZ_MUTANT, .run = right, .precision = KZ_PRECISION_TF32);
