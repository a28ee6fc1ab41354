/* kiln check: what it accepts, what it catches, and that one case cannot harm another. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <string.h>

static const char kernels[] =
    "import triton\n"
    "import triton.language as tl\n"
    "@triton.jit\n"
    "def poke(x, place, value):\n"
    "    tl.store(x + place, value)\n"
    "@triton.jit\n"
    "def idle(x):\n"
    "    pass\n"
    "@triton.jit\n"
    "def spin(x):\n"
    "    while tl.load(x, volatile=True) == 0:\n"
    "        pass\n"
    "@triton.jit\n"
    "def move(x):\n"
    "    tl.store(x, tl.inline_asm_elementwise(\n"
    "        'mov.b32 $0, $1;', '=r,r', [tl.load(x)], tl.int32, True, 1))\n";

#define ZEROS "{\"name\": \"x\", \"type\": \"*i32\", \"count\": 3, \"values\": [0]}"
#define POKE(place)                                                    \
    ZEROS ", {\"name\": \"value\", \"type\": \"i32\", \"value\": 7}, " \
          "{\"name\": \"place\", \"type\": \"i64\", \"value\": " #place "}"
#define EXPECT(samples, sum, nonfinite)                                                  \
    "{\"name\": \"x\", \"rtol\": 0, \"atol\": 0, \"sum_rtol\": 0, \"samples\": " samples \
    ", \"sum_abs\": " #sum ", \"nonfinite\": " #nonfinite "}"

static void write_case(const char *name, const char *kernel, const char *args, const char *expect) {
    shell_write("kernels.py", "%s", kernels);
    shell_write(name,
                "{\"source\": \"kernels.py\", \"kernel\": \"%s\", \"args\": [%s], \"expect\": [%s],"
                " \"config\": {\"num_warps\": 1}, \"grid\": [1]}",
                kernel, args, expect);
}

static void check_one(int status, const char *kernel, const char *args, const char *expect) {
    write_case("one.json", kernel, args, expect);
    shell(status, "$KILN check --device cpu $TMPDIR/one.json");
}

static void the_example_passes_everywhere(void **state) {
    (void)state;
    const char *ways[] = {"--device cpu", "--device cuda", "--device cpu --tune",
                          "--device cuda:0 --warps 1 --stages 2", "--target sm_80"};
    for (size_t i = 0; i < LENGTH(ways); i++)
        assert_string_equal(shell(0, "$KILN check %s examples/softmax.json", ways[i]),
                            "1 passed, 0 failed\n");
}

static void each_kind_of_wrong_result_is_caught(void **state) {
    (void)state;
    check_one(0, "poke", POKE(2), EXPECT("[0, 0, 7]", 7, 0));
    check_one(1, "poke", POKE(2), EXPECT("[0, 0, 8]", 7, 0));
    shell_printed(
        "one.json: x[2], sample 2: got 7, want 8 (1 of 3 samples are wrong)\n0 passed, 1 failed\n");
    check_one(1, "poke", POKE(2), EXPECT("[0]", 8, 0));
    shell_printed("x: the sum of |x| is 7, want 8");
    check_one(1, "poke", POKE(2), EXPECT("[0]", 7, 1));
    shell_printed("x has 0 elements that are not finite, want 1");
    check_one(1, "poke", POKE(2), "");
    shell_printed("x changed, first at element 2");
    check_one(1, "idle",
              "{\"name\": \"x\", \"type\": \"*fp32\", \"count\": 1, \"values\": [\"nan\"]}",
              EXPECT("[1.5]", 0, 1));
    shell_printed("got nan, want 1.5");
}

#define BUFFER(type, count, contents) \
    "{\"name\": \"x\", \"type\": \"*" type "\", \"count\": " #count ", " contents "}"

static void values_round_to_nearest_even(void **state) {
    (void)state;
    check_one(0, "idle", BUFFER("fp16", 5, "\"values\": [2049, 2051, 65520, 2.9e-8, \"nan\"]"),
              EXPECT("[2048, 2052, \"inf\", 0, \"nan\"]", 4100, 2));
    check_one(0, "idle", BUFFER("bf16", 2, "\"values\": [257, -259]"),
              EXPECT("[256, -260]", 516, 0));
    check_one(0, "idle", BUFFER("fp8e4nv", 3, "\"values\": [464, 0.003, 480]"),
              EXPECT("[448, 0.00390625, \"nan\"]", 448.00390625, 1));
    check_one(0, "idle", BUFFER("u8", 3, "\"values\": [-1, 256], \"offset\": 1"),
              EXPECT("[255, 0, 255]", 510, 0));
}

/* The figures come from the formula in docs/cases.md, worked in Python. */
static void fills_follow_the_formula(void **state) {
    (void)state;
    check_one(0, "idle", BUFFER("i64", 3, "\"fill\": [-5, 1000]"),
              EXPECT("[639, 652, 186]", 1477, 0));
    check_one(0, "idle", BUFFER("i8", 17000000, "\"fill\": [-3, 4]"),
              EXPECT("[3, 0, 0, 0]", 33995956, 0));
}

static void a_crash_or_a_hang_fails_only_its_case(void **state) {
    (void)state;
    write_case("1.json", "poke", POKE(0), EXPECT("[7, 0, 0]", 7, 0));
    write_case("2.json", "poke", POKE(2305843009213693), "");
    write_case("3.json", "poke", POKE(0), EXPECT("[7, 0, 0]", 7, 0));
    write_case("4.json", "spin", ZEROS, "");
    shell(1, "$KILN check --device cpu --jobs 1 $TMPDIR/[123].json");
    shell_printed("2.json: ");
    shell_printed("2 passed, 1 failed");
    shell(1, "$KILN check --device cuda --jobs 1 $TMPDIR/[123].json");
    shell_printed("2.json: ");
    shell_printed("2 passed, 1 failed");
    shell(1, "$KILN check --device cpu --jobs 1 --timeout 4 $TMPDIR/4.json $TMPDIR/3.json");
    shell_printed("4.json: no result after 4 s");
    shell_printed("1 passed, 1 failed");
}

static void inline_ptx_does_not_pass_on_the_cpu(void **state) {
    (void)state;
    check_one(1, "move", ZEROS, "");
    shell_printed("0 passed, 1 failed");
    shell(0, "$KILN check --device cuda $TMPDIR/one.json");
}

static void bad_cases_are_explained(void **state) {
    (void)state;
    static const struct {
        const char *kernel, *args, *expect, *message;
    } cases[] = {
        {"idle", "{", "", "not JSON at line 1"},
        {"idle", "{\"name\": \"x\"}", "", "args[0] (x): \"type\" is missing"},
        {"idle", BUFFER("fp17", 1, "\"values\": [0]"), "", "there is no type \"fp17\""},
        {"idle", BUFFER("i32", -1, "\"values\": [0]"), "", "\"count\" must be an integer"},
        {"idle", BUFFER("i32", 1, "\"values\": []"), "", "\"values\" must be a list that is not"},
        {"idle", BUFFER("i32", 1, "\"values\": [0.5]"), "", "entry 0 of \"values\" is not"},
        {"idle", BUFFER("i32", 1, "\"fill\": [2, 1]"), "", "lower bound first"},
        {"idle", BUFFER("i32", 4, "\"fill\": [0, 1], \"shape\": [3], \"stride\": [2]"), "",
         "reach 5 elements"},
        {"idle", ZEROS ", " ZEROS, "", "an earlier argument has the same name"},
        {"idle", POKE(0), "", "idle has no parameter \"value\""},
        {"idle", "", EXPECT("[]", 0, 0), "there is no buffer named \"x\""},
        {"idle", ZEROS, EXPECT("[0, 0, 0, 0]", 0, 0), "3 elements, but the case has 4 samples"},
        {"absent", ZEROS, "", "absent"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        check_one(1, cases[i].kernel, cases[i].args, cases[i].expect);
        shell_printed(cases[i].message);
    }
    shell(1, "$KILN check --device cpu $TMPDIR/nowhere.json");
    shell_printed("nowhere.json: cannot read it: No such file");
    shell(1, "mkdir $TMPDIR/empty; $KILN check $TMPDIR/empty");
    shell_printed("found no .json file");
    shell(1, "$KILN check --device cuda:99 examples/softmax.json");
    shell_printed("0 passed, 1 failed");
}

static void folders_are_searched_in_order_and_names_stay_text(void **state) {
    (void)state;
    write_case("one.json", "idle", ZEROS, "");
    shell(1, "cd $TMPDIR; mkdir -p all/b; cp kernels.py all/b; echo '[]' > 'all/a\033[2J.json';"
             "(printf '\\357\\273\\277'; cat one.json) > all/b/c.json; echo > all/skip.json;"
             "$KILN check --device cpu --exclude 's*' all");
    shell_printed("all/a\\x1b[2J.json: a case is a JSON object, not a list\n1 passed, 1 failed\n");
    shell(1, "cd $TMPDIR; $KILN check --device cpu --exclude 's*' --json all");
    json_t *lines = shell_json();
    assert_string_equal(json_string_value(json_object_get(json_array_get(lines, 0), "case")),
                        "a\033[2J");
    assert_null(json_object_get(json_array_get(lines, 1), "error"));
    assert_int_equal(json_integer_value(json_object_get(json_array_get(lines, 2), "failed")), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_example_passes_everywhere),
        cmocka_unit_test(each_kind_of_wrong_result_is_caught),
        cmocka_unit_test(values_round_to_nearest_even),
        cmocka_unit_test(fills_follow_the_formula),
        cmocka_unit_test(a_crash_or_a_hang_fails_only_its_case),
        cmocka_unit_test(inline_ptx_does_not_pass_on_the_cpu),
        cmocka_unit_test(bad_cases_are_explained),
        cmocka_unit_test(folders_are_searched_in_order_and_names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
