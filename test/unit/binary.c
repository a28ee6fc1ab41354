/* The stored form of a binary, and the assembler's versions. */
#include "lib/cache/binary.h"

#include "lib/assembler.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    CHECKSUM_AT = 16,
    BODY_AT = 32
};

static struct text encode_sample(void) {
    static const struct binary_site sites[] = {{"first", 7}, {"", -1}};
    static const struct tensor_map_recipe map = {.rank = 2, .box = {64, 8}};
    const struct binary binary = {
        .key = {1, 2},
        .facts = {.record = {.threads = 128, .tensor_map_count = 1},
                  .parameter_count = 3,
                  .site_count = 2},
        .name = "add",
        .target = "sm_90",
        .symbol = "add_0",
        .access = (const uint8_t[]){KILN_READS, 0, KILN_WRITES},
        .sites = sites,
        .tensor_maps = &map,
        .code = "a\0b",
        .code_size = 3,
    };
    struct text stored = {0};
    binary_encode(&binary, &stored);
    return stored;
}

static kiln_status decode(const struct text *stored) {
    struct arena arena = {0};
    struct binary binary;
    kiln_status status = binary_decode(&arena, stored, &binary);
    arena_release(&arena);
    return status;
}

static void a_binary_comes_back_whole(void **state) {
    (void)state;
    struct text stored = encode_sample();
    struct arena arena = {0};
    struct binary binary;
    assert_int_equal(binary_decode(&arena, &stored, &binary), KILN_OK);
    text_free(&stored);
    assert_int_equal(binary.key.high, 2);
    assert_int_equal(binary.facts.record.threads, 128);
    assert_string_equal(binary.symbol, "add_0");
    assert_int_equal(binary.access[2], KILN_WRITES);
    assert_string_equal(binary.sites[0].message, "first");
    assert_int_equal(binary.sites[1].place, -1);
    assert_int_equal(binary.tensor_maps[0].box[1], 8);
    assert_int_equal(binary.code_size, 3);
    assert_memory_equal(binary.code, "a\0b", 4);
    arena_release(&arena);
}

static void every_cut_and_every_flipped_bit_is_noticed(void **state) {
    (void)state;
    struct text stored = encode_sample();
    for (size_t i = 0; i < stored.length; i++) {
        assert_int_equal(decode(&(struct text){.bytes = stored.bytes, .length = i}), KILN_ERROR_IO);
        assert_false(binary_is_foreign(&(struct text){.bytes = stored.bytes, .length = i}));
        for (int bit = 0; bit < 8; bit++) {
            stored.bytes[i] = (char)(stored.bytes[i] ^ 1 << bit);
            assert_int_equal(decode(&stored), KILN_ERROR_IO);
            assert_false(binary_is_foreign(&stored));
            stored.bytes[i] = (char)(stored.bytes[i] ^ 1 << bit);
        }
    }
    text_free(&stored);
}

/* Lengths and counts are checked in their own right. */
static void damage_under_a_good_checksum_reads_nothing_outside(void **state) {
    (void)state;
    struct text stored = encode_sample();
    int refused = 0;
    for (size_t i = BODY_AT; i < stored.length; i++) {
        stored.bytes[i] = (char)~stored.bytes[i];
        struct digest checksum = digest_of(stored.bytes + BODY_AT, stored.length - BODY_AT);
        memcpy(stored.bytes + CHECKSUM_AT, &checksum, sizeof checksum);
        kiln_status status = decode(&stored);
        assert_true(status == KILN_OK || status == KILN_ERROR_IO);
        assert_true(status == KILN_OK || binary_is_foreign(&stored));
        refused += status != KILN_OK;
        stored.bytes[i] = (char)~stored.bytes[i];
    }
    /* The length and the NUL of each of 14 pieces, and three counts. */
    assert_int_equal(refused, 14 * 9 + 3 * 4);
    text_free(&stored);
}

static void each_release_of_cuda_has_its_ptx(void **state) {
    (void)state;
    const int releases[][2] = {{11080, 78}, {12000, 80}, {12040, 84}, {12050, 85},
                               {12060, 85}, {12080, 87}, {12090, 88}, {13000, 90}};
    for (size_t i = 0; i < sizeof releases / sizeof releases[0]; i++)
        assert_int_equal(assembler_ptx_version(releases[i][0]), releases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_binary_comes_back_whole),
        cmocka_unit_test(every_cut_and_every_flipped_bit_is_noticed),
        cmocka_unit_test(damage_under_a_good_checksum_reads_nothing_outside),
        cmocka_unit_test(each_release_of_cuda_has_its_ptx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
