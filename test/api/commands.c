/* The kiln command, but for check and profile; and the example hosts. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <string.h>

static json_t *member(size_t line, const char *key) {
    json_t *value = json_object_get(json_array_get(shell_json(), line), key);
    if (!value)
        fail_msg("line %zu has no \"%s\"", line, key);
    return value;
}

static void every_command_has_help_with_examples(void **state) {
    (void)state;
    shell(0, "for name in $($KILN --help | sed -n 's/^  \\([a-z]*\\) .*/\\1/p'); do"
             "  $KILN $name --help | grep -q \"^  kiln $name\" || exit;"
             "  grep -q \"^\\.B[IR]* .*$name\" packaging/kiln.1.in || exit;"
             "  grep -q \"^## $name\" docs/command.md || exit; echo $name;"
             "done");
    shell_printed(
        "list\ncompile\nwrap\nbundle\ncheck\nmetrics\ntune\nbench\nprofile\ncache\ndoctor\n");
}

static void every_variable_is_in_the_manual(void **state) {
    (void)state;
    shell(0,
          "for name in $(grep -rhE 'environment_value|locate_nvidia|find_' base codegen hooks lib |"
          "    grep -o '\"KILN_[A-Z_]*\"' | tr -d '\"'); do echo $name;"
          "  grep -qw $name docs/api.md && grep -qw $name packaging/kiln.1.in || exit; done");
    shell_printed("KILN_CACHE_DIR");
}

static void a_wrong_command_line_is_explained(void **state) {
    (void)state;
    static const char *const lines[][2] = {
        {"", "usage: kiln"},
        {"chek", "there is no command 'chek'"},
        {"check", "check needs PATH..."},
        {"check --csv x", "check has no option --csv"},
        {"check x --jobs", "--jobs needs a value"},
        {"check --jobs=0 x", "--jobs takes a whole number above 0"},
        {"check --device tpu x", "--device must be cuda or cpu, not 'tpu'"},
        {"check --device cuda:4294967296 examples", "--device must be cuda or cpu"},
        {"check --device cuda --target cpu examples", "--target cpu cannot run on"},
        {"compile --warps 65540 x.py", "--warps 65540 is more than"},
        {"compile --assemble --emit ptx x.py", "stops before the assembler"},
        {"compile --emit sass x", "--emit must be ir, llvm, ptx or cubin"},
        {"compile --kernel a --kernel b x.py", "--kernel is given twice"},
        {"compile --config A=1 --config B=1 x.py", "compile takes one config"},
        {"check --define FAST=false x", "--define FAST=false: write True, False"},
        {"bundle examples", "to make a bundle, give --output"},
        {"cache prune --max-size lots", "--max-size takes a size"},
    };
    for (size_t i = 0; i < LENGTH(lines); i++) {
        shell(2, "$KILN %s", lines[i][0]);
        shell_printed(lines[i][1]);
    }
}

static void compile_needs_no_driver(void **state) {
    (void)state;
    shell(0, "LD_LIBRARY_PATH= $KILN compile --target sm_80 examples/softmax.json");
    shell_printed("1 passed, 0 failed");
    assert_null(strstr(shell(0, "$KILN compile --target sm_80 --emit ptx examples/softmax.json"),
                       "passed"));
    shell_printed(".target sm_80");
    shell(0, "$KILN compile --emit llvm examples/softmax.json");
    shell_printed("nvptx64");
    shell(0, "KILN_NVJITLINK=absent.so $KILN compile --no-cache --json examples/softmax.json");
    assert_true(json_is_null(member(0, "registers")) && json_is_null(member(0, "spill_bytes")));
    shell(1, "$KILN compile --target sm_5 examples/softmax.json");
    shell_printed("sm_5");
}

static void compile_takes_a_signature_from_flags(void **state) {
    (void)state;
    const char *command = "$KILN compile examples/softmax.py --config 'ROWS=1, num_warps=2'";
    shell(0, "%s --json --signature '*fp32, *fp32, i32, i32:16, 1024'", command);
    assert_int_equal(json_integer_value(member(0, "threads")), 64);
    assert_non_null(
        strstr(shell(0, "%s --emit ptx --signature '*fp32,*fp32,i32,i32:16,1024'", command),
               "ld.global.v4"));
    assert_null(
        strstr(shell(0, "%s --emit ptx --signature '*fp32,*fp32:1,i32,i32:16,1024'", command),
               "ld.global.v4"));
    shell(1, "%s --signature '*fp33'", command);
    shell_printed("there is no type '*fp33'");
    shell(1, "%s", command);
    shell_printed("--signature");
}

static const char tuned_source[] =
    "import triton\n"
    "import triton.language as tl\n"
    "@triton.autotune([triton.Config({'B': b}) for b in SIZES], ['n'])\n"
    "@triton.jit\n"
    "def first(x, n, B: tl.constexpr):\n"
    "    tl.store(x, tl.load(x))  # tl.load\n";

static void a_signature_is_never_misread(void **state) {
    (void)state;
    shell_write("typed.py", "import triton\nimport triton.language as tl\n@triton.jit\n"
                            "def typed(x, n, mode, TYPE: tl.constexpr, WORD: tl.constexpr):\n"
                            "    tl.static_assert(x.dtype.element_ty == tl.bfloat16)\n"
                            "    tl.static_assert(n.dtype == tl.int64 and TYPE == tl.float16)\n"
                            "    tl.static_assert(mode == 'i32, a' and WORD == 'gelu')\n");
    const char *command = "$KILN compile $TMPDIR/typed.py --signature";
    shell(0, "%s '*bfloat16, int64, \"i32, a\", tl.float16, gelu'", command);
    shell(0, "%s \"*bf16, i64, 'i32, a', tl.fp16, 'gelu'\"", command);
    static const char *const mistakes[][2] = {
        {"*bf16, long", "there is no type 'long'"},
        {"*bf16, i64, \"open", "there is no type '\"open'"},
        {"*bf16, i64, 1, tl.half", "there is no type 'tl.half'"},
        {"*bf16, i64, 1, tl.fp16, i32", "'WORD' is a constexpr"},
    };
    for (size_t i = 0; i < LENGTH(mistakes); i++) {
        shell(1, "%s '%s'", command, mistakes[i][0]);
        shell_printed(mistakes[i][1]);
    }
}

static void definitions_and_imports_mean_what_python_would(void **state) {
    (void)state;
    shell(0, "cd $TMPDIR; mkdir far; echo 'WHOSE = \"far\"' | tee far/near.py > far/only.py");
    shell_write("near.py", "WHOSE = 'near'\n");
    shell_write("user.py", "import triton, near, only\nimport triton.language as tl\n@triton.jit\n"
                           "def user():\n"
                           "    tl.static_assert(near.WHOSE == 'near' and only.WHOSE == 'far')\n"
                           "    tl.static_assert(A == '1' and B == 'b=c' and C == tl.float16)\n");
    shell(0, "$KILN compile $TMPDIR/user.py --path $TMPDIR/far --define \"A='1'\" --define B=b=c "
             "--define C=tl.float16");
}

static void flags_change_the_sources_configs_or_replace_them(void **state) {
    (void)state;
    shell_write("tuned.py", "SIZES = [16, 32]\n%s", tuned_source);
    const char *kernel = "$TMPDIR/tuned.py --signature '*fp32, i32'";
    shell(0, "$KILN compile %s --warps 8 --json", kernel);
    assert_int_equal(json_integer_value(member(0, "threads")), 256);
    shell(0, "$KILN bundle %s --grid 1 --warps 8 --output $TMPDIR/eight.kiln", kernel);
    assert_null(strstr(shell(0, "$KILN bundle --verbose $TMPDIR/eight.kiln"), "warps=4"));
    shell_printed("i32, 32) warps=8");
    shell(0, "$KILN bundle %s --grid 1 --config 'B=1; B=2;' --config B=4 --output $TMPDIR/3.kiln",
          kernel);
    shell(0, "$KILN bundle $TMPDIR/3.kiln");
    shell_printed("configs    3");
}

static void a_file_of_the_wrong_kind_is_explained(void **state) {
    (void)state;
    shell(1, "$KILN list examples/softmax.json");
    shell_printed("this is a case; its source is examples/softmax.py");
    shell(1, "$KILN check --device cpu examples/softmax.py");
    shell_printed("it is a source file, and a case is needed");
    shell(1, "touch $TMPDIR/empty.cu; $KILN compile $TMPDIR/empty.cu");
    shell_printed("defines no kernel");
    static const char *const numbers[] = {"NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        shell(1, "echo '[%s]' > $TMPDIR/number.json; $KILN compile $TMPDIR/number.json",
              numbers[i]);
        shell_printed("write a number that is not finite as \"nan\"");
    }
}

static void an_empty_result_does_not_pass_in_silence(void **state) {
    (void)state;
    shell(0, "touch $TMPDIR/empty.py; $KILN list $TMPDIR/empty.py");
    shell_printed("found no kernel");
    shell(0, "$KILN bundle --device cpu --output $TMPDIR/cpu.kiln examples/softmax.json");
    shell_printed("has no binaries");
    shell(1, "$KILN metrics --kernel absent examples/softmax.json");
    shell_printed("no kernel of this name");

    const char *host = "$KILN check --device cpu --target cpu examples/softmax.json";
    for (int i = 0; i < 2; i++)
        shell(0, "$KILN profile --save $TMPDIR/saved --kernel softmax -- %s", host);
    shell(1, "$KILN profile --save $TMPDIR/saved --kernel softmax@9 -- %s", host);
    shell_printed("nothing was saved");
}

static void list_shows_parameters_and_configs(void **state) {
    (void)state;
    shell_write("tuned.py", "SIZES = [16, 32]\n%s", tuned_source);
    shell(0, "$KILN list $TMPDIR/tuned.py");
    shell_printed("first\n  arguments  x, n\n  tuned      B: constexpr\n  configs    B=16");
    shell(0, "$KILN list --json $TMPDIR/tuned.py");
    assert_int_equal(json_array_size(member(0, "configs")), 2);

    shell_write("tuned.py", "import mystery\nSIZES = [mystery.size]\n%s", tuned_source);
    shell(1, "$KILN list $TMPDIR/tuned.py examples/softmax.py");
    shell_printed("mystery");
    shell_printed("softmax\n  arguments");
    shell(0, "$KILN list --define mystery.size=8 $TMPDIR/tuned.py");
    shell_printed("B=8");
}

static void metrics_has_inductors_columns_and_no_formula(void **state) {
    (void)state;
    shell_write("=A1,\"x.py", "SIZES = [16]\n%s", tuned_source);
    assert_string_equal(
        shell(0, "cd $TMPDIR; $KILN metrics --csv =A1*"),
        "model_name,kernel_name,kernel_path,kernel_category,size_hints,reduction_hint,line_of_code,"
        "num_load,num_store,num_for_loop,num_atomic_add,num_args,xnumel,ynumel,rnumel,kernel_args_"
        "num_gb\n"
        "\"'=A1,\"\"x\",first,\"'=A1,\"\"x.py\",unknown,,,2,1,1,0,0,3,,,,\n");
}

static void metrics_takes_bytes_from_a_cases_arguments(void **state) {
    (void)state;
    shell(0, "$KILN metrics --target cpu --json examples/softmax.json");
    assert_float_equal(json_real_value(member(0, "kernel_args_num_gb")) * 1e9,
                       2 * 12800 * sizeof(float), 0.01);
    shell(0, "$KILN metrics --json test/kernels/watched.py");
    assert_int_equal(json_array_size(shell_json()), 1);
    assert_string_equal(json_string_value(member(0, "kernel_category")), "foreach");
}

static void a_graphs_kernels_are_listed_and_counted(void **state) {
    (void)state;
    shell(0, "$KILN list --json test/formats/wrapper.py");
    assert_string_equal(json_string_value(member(0, "category")), "pointwise");
    shell(0, "$KILN metrics --json test/formats/wrapper.py");
    assert_int_equal(json_integer_value(member(0, "num_store")), 1);
}

static void tune_ranks_and_bench_times(void **state) {
    (void)state;
    shell(0, "$KILN tune --device cpu --json examples/softmax.json");
    json_t *trials = member(0, "trials");
    assert_int_equal(json_array_size(trials), 3);
    assert_true(json_is_true(json_object_get(json_array_get(trials, 0), "won")));
    shell(0, "$KILN tune --device cpu examples/softmax.json");
    shell_printed("########################\n");

    shell(0, "$KILN bench --device cpu --no-cache --json examples/softmax.json");
    assert_string_equal(json_string_value(member(0, "case")), "softmax");
    double microseconds = json_real_value(member(0, "us"));
    double bytes = 1e3 * microseconds * json_real_value(member(0, "gb_per_s"));
    assert_float_equal(bytes, 2 * 12800 * sizeof(float), 1);
    assert_true(json_real_value(json_object_get(member(0, "compile_ms"), "total")) > 0);

    shell(1, "cp examples/softmax.py $TMPDIR; sed 's/\"sum_abs\": 64/\"sum_abs\": 65/' "
             "examples/softmax.json > $TMPDIR/off.json; $KILN bench --device cpu --json "
             "$TMPDIR/off.json");
    assert_null(json_object_get(json_array_get(shell_json(), 0), "us"));
}

static void cache_verifies_and_prunes(void **state) {
    (void)state;
    const char *kiln = "KILN_CACHE_DIR=$TMPDIR/cache $KILN";
    shell(0, "for n in 1 2 4; do %s compile --warps $n examples/softmax.json; done", kiln);
    shell(0, "%s cache --json", kiln);
    assert_int_equal(json_integer_value(member(3, "entries")), 3);
    shell(1, "truncate -s 100 '%s'; %s cache verify", json_string_value(member(0, "path")), kiln);
    shell_printed("3 binaries, 0 stale, 1 damaged");
    shell(1, "%s cache verify --json", kiln);
    assert_string_equal(json_string_value(member(0, "state")), "damaged");
    shell(0, "%s cache prune", kiln);
    shell_printed("2 binaries, 0 stale, 0 damaged");
    shell(0, "%s cache prune --max-size 0", kiln);
    shell_printed("2 removed");
}

static void another_releases_entry_is_stale_and_not_damaged(void **state) {
    (void)state;
    const char *kiln = "KILN_CACHE_DIR=$TMPDIR/older $KILN";
    shell(0, "%s compile examples/softmax.json", kiln);
    /* Its version, and the checksum that follows, which depends on the version. */
    shell(0, "printf '%%024d' 0 | dd of=$(echo $TMPDIR/older/*.kiln) bs=1 seek=8 conv=notrunc");
    shell(0, "%s cache show --json", kiln);
    assert_string_equal(json_string_value(member(0, "state")), "stale");
    shell(0, "%s cache verify", kiln);
    shell_printed("1 binaries, 1 stale, 0 damaged");
    shell(0, "%s cache prune", kiln);
    shell_printed("1 stale");
    shell(0, "%s cache prune --max-size 0", kiln);
    shell_printed("1 removed");
}

static void doctor_does_not_blame_cublas_for_the_driver(void **state) {
    (void)state;
    shell_skip_unless("test -z \"$DRIVER\"", "only the simulator can hide its GPUs");
    shell(0, "KILN_SIM_DEVICES=0 $KILN doctor");
    shell_printed("missing  driver");
    shell_printed("ok       cuBLAS");
    shell(0, "KILN_SIM_DEVICES=0 KILN_CUBLAS=/nowhere $KILN doctor");
    shell_printed("missing  cuBLAS        KILN_CUBLAS names /nowhere");
}

static void doctor_names_the_cure(void **state) {
    (void)state;
    shell(0, "$KILN doctor --device cuda");
    shell_printed("compiled and ran a kernel");
    shell(1, "mkdir -p $TMPDIR/bare/lib; cp $KILN $TMPDIR/bare; cp $BUILD/lib/libkiln.so.1 "
             "$TMPDIR/bare/lib;"
             "$TMPDIR/bare/kiln doctor --device cpu");
    shell_printed("missing  compiler");
    shell_printed("cure: put this build's libkiln-llvm.so");
    shell(1, "KILN_CACHE_LIMIT=lots $KILN doctor");
    shell_printed("missing  setting       KILN_CACHE_LIMIT is 'lots'");
}

static void the_demo_tunes_once(void **state) {
    (void)state;
    const char *demo = "KILN_DEVICE=cpu $BUILD/examples/demo";
    shell(0, "%s", demo);
    shell_printed("compiled  ");
    shell_printed("tried     ");
    shell_printed("exit      softmax, KILN_OK");
    const char *again = shell(0, "%s", demo);
    assert_null(strstr(again, "compiled"));
    assert_null(strstr(again, "tried"));
    shell_printed("remembered from an earlier run");
}

static void a_host_needs_only_dlopen(void **state) {
    (void)state;
    assert_null(strstr(shell(0, "ldd $BUILD/examples/dlopen_host"), "libkiln"));
    shell(
        0,
        "for device in cpu cuda; do"
        "  KILN_DEVICE=$device $BUILD/examples/dlopen_host $BUILD/lib/libkiln.so.1 || exit; done");
    shell_printed("doubled 1 2 3 to 2 4 6");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_has_help_with_examples),
        cmocka_unit_test(every_variable_is_in_the_manual),
        cmocka_unit_test(a_wrong_command_line_is_explained),
        cmocka_unit_test(compile_needs_no_driver),
        cmocka_unit_test(compile_takes_a_signature_from_flags),
        cmocka_unit_test(a_signature_is_never_misread),
        cmocka_unit_test(definitions_and_imports_mean_what_python_would),
        cmocka_unit_test(flags_change_the_sources_configs_or_replace_them),
        cmocka_unit_test(a_file_of_the_wrong_kind_is_explained),
        cmocka_unit_test(an_empty_result_does_not_pass_in_silence),
        cmocka_unit_test(list_shows_parameters_and_configs),
        cmocka_unit_test(metrics_has_inductors_columns_and_no_formula),
        cmocka_unit_test(metrics_takes_bytes_from_a_cases_arguments),
        cmocka_unit_test(a_graphs_kernels_are_listed_and_counted),
        cmocka_unit_test(tune_ranks_and_bench_times),
        cmocka_unit_test(cache_verifies_and_prunes),
        cmocka_unit_test(another_releases_entry_is_stale_and_not_damaged),
        cmocka_unit_test(doctor_does_not_blame_cublas_for_the_driver),
        cmocka_unit_test(doctor_names_the_cure),
        cmocka_unit_test(the_demo_tunes_once),
        cmocka_unit_test(a_host_needs_only_dlopen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
