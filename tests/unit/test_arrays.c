/* Reading users' arrays: damaged files, rounding, and the hash. tests/cli compares with NumPy. */
#include "../fuzz/arrays.h"
#include "data/inputs.h"
#include "unit.h"

#define ELEMENTS "\n0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static void mutate(const char *seed, bool (*attempt)(const uint8_t *, size_t), int rounds) {
    static const char alphabet[] = "0123456789-,:'\"()[]{} <>|fiuVO.e\\";
    int opened = 0;
    assert_true(attempt((const uint8_t *)seed, strlen(seed)));
    for (int round = 0; round < rounds; round++) {
        uint8_t bytes[512];
        size_t size = strlen(seed);
        memcpy(bytes, seed, size + 1);
        for (int edits = 1 + random_below(3); edits > 0 && size > 0; edits--) {
            size_t at = (size_t)random_below((int)size), kind = (size_t)random_below(8);
            uint8_t letter = (uint8_t)alphabet[random_below(sizeof alphabet)];
            if (kind < 2)
                memmove(bytes + at + 1, bytes + at, size++ - at);
            if (kind < 6)
                bytes[at] = kind == 5 ? (uint8_t)random_word() : letter;
            else if (kind == 6)
                memmove(bytes + at, bytes + at + 1, --size - at);
            else
                size = at;
        }
        opened += attempt(bytes, size);
    }
    assert_in_range(opened, rounds / 20, rounds / 2);
}

static void damaged_npy_is_read_within_its_file_or_refused(void **state) {
    mutate("{'descr': '>f8', 'fortran_order': True, 'shape': (2, 3), }" ELEMENTS, try_npy, 4000);
}

static void damaged_safetensors_are_read_within_their_file_or_refused(void **state) {
    mutate("{\"b\":{\"dtype\":\"I16\",\"shape\":[4],\"data_offsets\":[0,8]},"
           "\"w\":{\"dtype\":\"BF16\",\"shape\":[2,3],\"data_offsets\":[8,20]}}" ELEMENTS,
           try_safetensors, 1000);
}

static kz_status convert(kz_type from, const void *data, int64_t count, kz_type to, void *result,
                         int64_t *rounded) {
    kz_array array = {"test",    memfd_create("array", 0), .encoding = kz_type_info_of(from),
                      .rank = 1, .extent = {count},        .count = count};
    int64_t bytes = count * kz_type_size(from);
    assert_int_equal(write(array.file, data, (size_t)bytes), bytes);
    kz_status status = kz_read_array(&array, &(kz_view){"x", to, KZ_SHAPE(count), .count = count},
                                     result, rounded);
    kz_close_array(&array);
    return status;
}

/* By way of float32, the values just beside a tie would land on it. */
static void narrowing_rounds_once(void **state) {
    for (kz_type type = KZ_F16; type <= KZ_BF16; type++)
        for (int round = 0; round < 500; round++) {
            uint16_t low = (uint16_t)random_below(type == KZ_F16 ? 0x7BFF : 0x7F7F), got[3];
            low |= round % 2 << 15;
            double pair[2];
            kz_widen(type, (uint16_t[]){low, low + 1}, 0, 2, pair);
            double tie = (pair[0] + pair[1]) / 2;
            const double values[] = {nextafter(tie, pair[0]), tie, nextafter(tie, pair[1])};
            int64_t rounded;
            assert_int_equal(convert(KZ_F64, values, 3, type, got, &rounded), KZ_OK);
            assert_memory_equal(got, ((uint16_t[]){low, low + low % 2, low + 1}), sizeof got);
            assert_int_equal(rounded, 3);
        }
}

static void integers_fit_to_the_last_one(void **state) {
    uint64_t got;
    int64_t rounded;
    assert_int_equal(convert(KZ_U64, &(uint64_t){INT64_MAX}, 1, KZ_I64, &got, &rounded), KZ_OK);
    assert_int_equal(got, INT64_MAX);
    assert_int_equal(convert(KZ_F64, &(double){-0x1p63}, 1, KZ_I64, &got, &rounded), KZ_OK);
    assert_int_equal(got, UINT64_C(1) << 63);
    assert_int_equal(convert(KZ_U64, &got, 1, KZ_I64, &got, &rounded), KZ_BAD_INPUT);
    assert_message("x[0] is 9223372036854775808, which i64 cannot hold");
    assert_int_equal(convert(KZ_F64, &(double){0x1p64}, 1, KZ_U64, &got, &rounded), KZ_BAD_INPUT);
    assert_int_equal(convert(KZ_I64, &(int64_t){-1}, 1, KZ_U64, &got, &rounded), KZ_BAD_INPUT);
    assert_int_equal(convert(KZ_I32, &(int32_t){-32769}, 1, KZ_I16, &got, &rounded), KZ_BAD_INPUT);
    assert_int_equal(convert(KZ_I64, &(int64_t){INT64_MAX}, 1, KZ_F64, &got, &rounded), KZ_OK);
    assert_int_equal(rounded, 1);
}

static void the_hash_is_fixed_and_sees_every_bit(void **state) {
    uint8_t data[] = "twenty-one bytes long";
    kz_view view = {"a", KZ_U8, KZ_SHAPE(3, 7), .count = 21};
    const uint64_t hash = kz_hash_buffer(&view, data);
    assert_int_equal(hash, 0x24A5D69228915D08U);
    for (int bit = 0; bit < 8 * 21; bit++) {
        data[bit / 8] ^= 1 << bit % 8;
        assert_int_not_equal(kz_hash_buffer(&view, data), hash);
        data[bit / 8] ^= 1 << bit % 8;
    }
    assert_int_not_equal(kz_hash_buffer(&(kz_view){"b", KZ_U8, KZ_SHAPE(3, 7), .count = 21}, data),
                         hash);
    assert_int_not_equal(kz_hash_buffer(&(kz_view){"a", KZ_U8, KZ_SHAPE(7, 3), .count = 21}, data),
                         hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_npy_is_read_within_its_file_or_refused),
        cmocka_unit_test(damaged_safetensors_are_read_within_their_file_or_refused),
        cmocka_unit_test(narrowing_rounds_once), cmocka_unit_test(integers_fit_to_the_last_one),
        cmocka_unit_test(the_hash_is_fixed_and_sees_every_bit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
