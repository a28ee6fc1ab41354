/* Bundles: made in one place, and run in another that has no source, no cache and no compiler. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    ELEMENTS = 64,
    VERSION_AT = 8,
    CHECKSUM_AT = 16,
    MANIFEST_AT = 32
};

struct bytes {
    char *start;
    uint64_t size;
};

static void keep_bytes(void *user, const void *bytes, uint64_t size) {
    *(struct bytes *)user = (struct bytes){memcpy(test_malloc(size), bytes, size), size};
}

static struct bytes export_one(kiln_kernel *kernel) {
    struct bytes bundle;
    assert_ok(kiln_bundle_export(&kernel, NULL, 1, keep_bytes, &bundle));
    return bundle;
}

static kiln_status open_bytes(struct host *host, struct bytes bundle, kiln_module **module) {
    kiln_module_options options = {.size = sizeof options,
                                   .source = bundle.start,
                                   .source_size = bundle.size,
                                   .language = KILN_LANGUAGE_BUNDLE};
    return kiln_module_create(host->runtime, &options, module);
}

/* In a new runtime with no cache. It takes the bytes, which the module must not go on needing. */
static kiln_module *reopen(struct host *host, struct bytes bundle) {
    kiln_module *module;
    host->options.flags = KILN_NO_DISK_CACHE;
    host_restart(host);
    assert_ok(open_bytes(host, bundle, &module));
    test_free(bundle.start);
    return module;
}

static kiln_kernel *kernel_of(kiln_module *module, const char *name) {
    kiln_kernel *kernel;
    assert_ok(kiln_kernel_register(module, name, NULL, &kernel));
    return kernel;
}

static void mend_checksum(struct bytes bundle) {
    XXH128_hash_t checksum = XXH3_128bits(bundle.start + MANIFEST_AT, bundle.size - MANIFEST_AT);
    memcpy(bundle.start + CHECKSUM_AT, &checksum, sizeof checksum);
}

static const char *save(struct host *host, struct bytes bundle) {
    const char *path = host_write_file(host, "saved.kiln", "");
    FILE *file = fopen(path, "wb");
    assert_int_equal(fwrite(bundle.start, 1, bundle.size, file), bundle.size);
    fclose(file);
    test_free(bundle.start);
    return path;
}

/* The kernel: it needs a supplied value, a bound one, and files that only parts of it import. */

static kiln_kernel *register_ramp(struct host *host) {
    shell(0, "mkdir -p %s/source/shop", host->folder);
    host_write_file(host, "source/shop/__init__.py", "");
    host_write_file(host, "source/shop/steps.py",
                    "import triton\n@triton.jit\ndef triple(x):\n    return 3 * x\n");
    host_write_file(host, "source/shop/pruning.py", "def keep(configs):\n    return configs\n");
    kiln_module_options where = {
        .size = sizeof where,
        .values = &(kiln_named){"OFFSET", kiln_int(100)},
        .value_count = 1,
        .path = host_write_file(
            host, "source/shop/ramp.py",
            "import triton\nimport triton.language as tl\n"
            "from .steps import triple\nfrom .pruning import keep\n"
            "START = tl.constexpr(OFFSET)\n"
            "@triton.autotune([triton.Config({'BLOCK': b}) for b in (16, 32)], key=['n'],\n"
            "    prune_configs_by={'early_config_prune': lambda c, *a, **k: keep(c)})\n"
            "@triton.jit(debug=True)\n"
            "def ramp(out, n, lift, BLOCK: tl.constexpr):\n"
            "    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
            "    tl.device_assert(n != 13, 'unlucky')\n"
            "    tl.store(out + at, START + triple(at) + lift, mask=at < n)\n"),
    };
    kiln_kernel_options options = {
        .size = sizeof options,
        .grid = "cdiv(n, BLOCK)",
        .bound = &(kiln_named){"lift", kiln_float(2.5)},
        .bound_count = 1,
        .tuning = &(kiln_tune_options){.size = sizeof(kiln_tune_options), .measure_ms = 1},
    };
    kiln_module *module;
    kiln_kernel *kernel;
    assert_ok(kiln_module_create(host->runtime, &where, &module));
    assert_ok(kiln_kernel_register(module, "ramp", &options, &kernel));
    return kernel;
}

static void check_ramp(struct host *host, kiln_kernel *kernel, int n) {
    kiln_arg out = host_buffer(host, KILN_F32, ELEMENTS + 1, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(n))));
    assert_true(host_read_float(host, out, n - 1) == 102.5F + 3 * (float)(n - 1));
    assert_true(host_read_float(host, out, n) == 0);
}

static struct bytes export_and_forget(struct host *host, kiln_kernel *kernel) {
    struct bytes bundle = export_one(kernel);
    shell(0, "rm -r %s/source", host->folder);
    return bundle;
}

static void prepare_ramp(kiln_kernel *kernel) {
    assert_ok(kiln_kernel_prepare(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(0)), NULL));
}

static kiln_origin origin_of(kiln_kernel *kernel, int n) {
    kiln_resolution choice = {.size = sizeof choice};
    assert_ok(kiln_kernel_resolve(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(n)), NULL,
                                  &choice));
    return choice.origin;
}

/* Runs this program with a copy of libkiln that has no compiler beside it. */
static void run_without_compiler(struct host *host, const char *mode, const char *path) {
    shell(0,
          "mkdir -p %s/lone/lib && cp $BUILD/lib/libkiln.so.1 %s/lone/lib && "
          "LD_LIBRARY_PATH=%s/lone/lib:$LD_LIBRARY_PATH $BUILD/test/api/bundle %s %s",
          host->folder, host->folder, host->folder, mode, path);
}

static void expect_no_compiler(void *user, const kiln_component *component) {
    (void)user;
    assert_false(component->found && strcmp(component->name, "compiler") == 0);
}

static void serve_ramp(struct host *host, kiln_module *module, const char *mode) {
    kiln_kernel *kernel = kernel_of(module, "ramp");
    bool was_tuned = strcmp(mode, "untuned") != 0;
    for (int n = 14; n <= ELEMENTS; n += 10)
        check_ramp(host, kernel, n);
    assert_int_equal(origin_of(kernel, ELEMENTS),
                     was_tuned ? KILN_ORIGIN_STORED : KILN_ORIGIN_UNTIMED);
    assert_int_equal(origin_of(kernel, 24), was_tuned ? KILN_ORIGIN_NEAREST : KILN_ORIGIN_UNTIMED);
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 0);
    if (strcmp(mode, "native") == 0)
        assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 0);

    kiln_arg wide = host_buffer(host, KILN_F64, ELEMENTS, NULL);
    assert_refused(kiln_launch(kernel, NULL, ARGS(wide, kiln_int(8))), KILN_ERROR_FROZEN,
                   "there is no compiler");
    assert_ok(kiln_launch(kernel, NULL, ARGS(host_buffer(host, KILN_F32, 16, NULL), kiln_int(13))));
    assert_refused(kiln_synchronize(host->runtime, NULL), KILN_ERROR_ASSERT, "ramp.py:11");
    assert_ok(kiln_survey(expect_no_compiler, NULL));
}

static void it_runs_with_no_source_and_no_compiler(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = register_ramp(host);
    check_ramp(host, kernel, ELEMENTS);
    prepare_ramp(kernel);
    run_without_compiler(host, "native", save(host, export_and_forget(host, kernel)));
}

static void a_later_gpu_assembles_its_ptx(void **state) {
    struct host *host = host_of(state);
    host->options.device = KILN_DEVICE_NONE;
    host->options.target = "sm_75";
    host_restart(host);
    kiln_kernel *kernel = register_ramp(host);
    prepare_ramp(kernel);
    run_without_compiler(host, "untuned", save(host, export_and_forget(host, kernel)));
}

/* It was made for sm_75 by the release that first had this format, and is never to be made again.
 */
static void a_bundle_of_the_first_format_opens_whole(void **state) {
    run_without_compiler(host_of(state), "tuned", "test/samples/bundle-1.kiln");
}

static void any_other_device_compiles_its_source(void **state) {
    struct host *host = host_of(state);
    kiln_runtime_options own = host->options;
    host->options.device = KILN_DEVICE_NONE;
    host->options.target = "sm_90";
    host_restart(host);
    kiln_kernel *kernel = register_ramp(host);
    prepare_ramp(kernel);
    struct bytes bundle = export_and_forget(host, kernel);
    host->options = own;
    host->options.target = own.device == KILN_DEVICE_CUDA ? "sm_75" : NULL;
    check_ramp(host, kernel_of(reopen(host, bundle), "ramp"), 40);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
}

static void another_builds_bundle_is_used_and_can_be_exported_again(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = register_ramp(host);
    check_ramp(host, kernel, ELEMENTS);
    int compiles = host_event_count(KILN_EVENT_COMPILE);
    struct bytes bundle = export_and_forget(host, kernel);
    strstr(bundle.start + MANIFEST_AT, "\"build\":\"")[strlen("\"build\":\"")] = '?';
    mend_checksum(bundle);
    kiln_module *module = reopen(host, export_one(kernel_of(reopen(host, bundle), "ramp")));
    kernel = kernel_of(module, "ramp");
    assert_ptr_equal(kiln_kernel_describe(kernel)->module, module);
    check_ramp(host, kernel, ELEMENTS);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), compiles);
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
    /* With a compiler at hand, a new call gets a binary and a winner of its own. */
    check_ramp(host, kernel, 7);
    assert_int_equal(origin_of(kernel, 7), KILN_ORIGIN_MEASURED);
}

static const char count_source[] = "@triton.jit\n"
                                   "def count(out, SHAPE: tl.constexpr):\n"
                                   "    tl.atomic_add(out, SHAPE[0])\n";

static kiln_status three_programs(void *user, const kiln_config *config, int64_t grid[3]) {
    (void)user, (void)config;
    grid[1] = 3;
    return KILN_OK;
}

static kiln_status count_calls(void *calls, const kiln_call *call) {
    (void)call;
    ++*(int *)calls;
    return KILN_OK;
}

static void rows_and_pins_are_kept_and_hooks_are_asked_for(void **state) {
    struct host *host = host_of(state);
    int calls = 0;
    kiln_named shape = {"SHAPE", kiln_tuple(ARGS(kiln_int(5), kiln_string("x"), kiln_none()))};
    kiln_config pinned = {.values = &shape, .value_count = 1};
    kiln_kernel_options by_row = {.size = sizeof by_row,
                                  .configs = (kiln_config[]){{.text = "SHAPE=(1,)"}, pinned},
                                  .config_count = 2,
                                  .tuning = &(kiln_tune_options){.size = sizeof(kiln_tune_options),
                                                                 .row_grid = three_programs}};
    kiln_kernel_options hooked = {
        .size = sizeof hooked,
        .configs = &(kiln_config){.text = "SHAPE=(100,)", .pre_hook = count_calls, .user = &calls},
        .config_count = 1,
        .grid = "1"};
    kiln_module *module = host_module(host, count_source);
    kiln_kernel *kernels[2];
    struct bytes bundle;
    assert_ok(kiln_kernel_register(module, "count", &by_row, &kernels[0]));
    assert_ok(kiln_kernel_register(module, "count", &hooked, &kernels[1]));
    assert_ok(kiln_kernel_pin(kernels[0], &pinned));
    assert_refused(kiln_bundle_export(kernels, NULL, 2, keep_bytes, &bundle), KILN_ERROR_ARGUMENT,
                   "two kernels");
    assert_null(kiln_bundle_manifest(module));
    assert_ok(
        kiln_bundle_export(kernels, (const char *[]){"by_row", "hooked"}, 2, keep_bytes, &bundle));

    module = reopen(host, bundle);
    assert_string_equal(kiln_module_kernel_name(module, 1), "hooked");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(kernel_of(module, "by_row"), NULL, &out, 1));
    assert_int_equal(host_event_count(KILN_EVENT_TRIAL), 0);
    assert_refused(kiln_kernel_register(module, "count", NULL, kernels), KILN_ERROR_NOT_FOUND,
                   "count");
    assert_refused(kiln_kernel_register(module, "hooked", NULL, kernels), KILN_ERROR_ARGUMENT,
                   "pre_hook");
    assert_ok(kiln_kernel_register(module, "hooked", &hooked, kernels));
    assert_ok(kiln_launch(kernels[0], NULL, &out, 1));
    assert_int_equal(host_read_int(host, out, 0), 3 * 5 + 100);
    assert_int_equal(calls, 1);
}

/* Objects that look alike, each reached in another way. `pick` stores its number plus 1. */
static const char objects_source[] =
    "import enum, functools, helpers\n"
    "class Mode:\n"
    "    def __init__(self, v): self.v = v\n"
    "    def __call__(self): return self.v\n"
    "class Kind(enum.Enum):\n"
    "    ONE = 6\n"
    "    def __call__(self): return self.value\n"
    "def make(v):\n"
    "    @triton.jit\n"
    "    def act(): return v\n"
    "    return act\n"
    "@triton.jit\n"
    "def seven(): return 7\n"
    "@triton.constexpr_function\n"
    "def call(mode): return mode()\n"
    "@functools.cache\n"
    "def hidden(v): return Mode(v)\n"
    "SMALL, LARGE = Mode(1), Mode(2)\n"
    "TABLE = {'a': [make(3), make(4)]}\n"
    "def chooser(captured):\n"
    "    return lambda a: (SMALL, LARGE, *TABLE['a'], captured, Kind.ONE, seven, helpers.OWN,\n"
    "                      hidden(9), hidden(10))[a['n']]\n"
    "@triton.heuristics({'M': chooser(Mode(hidden(9).v + hidden(10).v - 14))})\n"
    "@triton.jit(do_not_specialize=['n'])\n"
    "def pick(out, n, M: tl.constexpr):\n"
    "    tl.store(out, call(M))\n";

enum {
    NAMED_OBJECTS = 8,
    ALL_OBJECTS = 10
};

static kiln_module *load_objects(struct host *host, const char *more) {
    char source[2048];
    snprintf(source, sizeof source, "import triton, triton.language as tl\n%s%s", objects_source,
             more);
    host_write_file(host, "helpers.py",
                    "import triton\n@triton.jit\ndef seven(): return 8\nOWN = seven\n");
    kiln_module *module;
    assert_ok(
        kiln_module_load(host->runtime, host_write_file(host, "objects.py", source), &module));
    return module;
}

static void check_pick(struct host *host, kiln_kernel *kernel, int n) {
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, kiln_int(n))));
    assert_int_equal(host_read_int(host, out, 0), n + 1);
}

static void serve_objects(struct host *host, kiln_module *module) {
    kiln_kernel *kernel = kernel_of(module, "pick");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    for (int n = ALL_OBJECTS - 1; n >= NAMED_OBJECTS; n--)
        assert_refused(kiln_launch(kernel, NULL, ARGS(out, kiln_int(n))), KILN_ERROR_FROZEN,
                       "there is no compiler");
    for (int n = NAMED_OBJECTS - 1; n >= 0; n--)
        check_pick(host, kernel, n);
}

static void objects_may_be_met_in_any_order(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = host_kernel(load_objects(host, ""), "pick", "1", NULL);
    for (int n = 0; n < ALL_OBJECTS; n++)
        check_pick(host, kernel, n);
    run_without_compiler(host, "objects", save(host, export_one(kernel)));

    kernel = kernel_of(reopen(host, export_one(kernel)), "pick");
    for (int n = ALL_OBJECTS - 1; n >= 0; n--)
        check_pick(host, kernel, n);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 2 * ALL_OBJECTS - NAMED_OBJECTS);
}

/* Bundles hold these words, so they are never to change. */
static void objects_are_named_by_their_place_in_the_source(void **state) {
    struct host *host = host_of(state);
    kiln_module *module =
        load_objects(host, "SPARE = [Mode(1)]\n"
                           "@triton.autotune([triton.Config({'M': Mode(1)})], [])\n"
                           "@triton.jit\n"
                           "def tuned(out, n, M: tl.constexpr, D: tl.constexpr = Mode(0)):\n"
                           "    tl.store(out, call(M))\n");
    kiln_kernel *kernels[] = {host_kernel(module, "pick", "1", NULL),
                              host_kernel(module, "tuned", "1", NULL),
                              host_kernel(module, "tuned", "1", "M=SPARE[0]")};
    for (int n = 0; n < NAMED_OBJECTS; n++)
        check_pick(host, kernels[0], n);
    check_pick(host, kernels[1], 0);
    check_pick(host, kernels[2], 0);
    struct bytes bundle;
    assert_ok(kiln_bundle_export(kernels, (const char *[]){"a", "b", "c"}, 3, keep_bytes, &bundle));
    const char *manifest = kiln_bundle_manifest(reopen(host, bundle));
    static const char *const names[] = {"object<SMALL>",
                                        "object<TABLE['a'][1]>",
                                        "object<pick.<heuristic 0>.<captured>>",
                                        "object<Kind.ONE>",
                                        "object<helpers.OWN>",
                                        "object<seven>",
                                        "object<tuned.<config 0>['M']>",
                                        "object<tuned.<def>.<default D>>",
                                        "object<SPARE[0]>"};
    for (uint32_t i = 0; i < LENGTH(names); i++)
        if (!strstr(manifest, names[i]))
            fail_msg("%s is not in %s", names[i], manifest);
}

/* Kiln does not see that `take` changes the pool, so it fills in the order of demand. */
static const char pool_source[] = "class Pool:\n"
                                  "    def take(self, v):\n"
                                  "        self.modes.append(Mode(v))\n"
                                  "        return self.modes[-1]\n"
                                  "POOL = Pool()\n"
                                  "POOL.modes = []\n"
                                  "FIRST = POOL.take(1)\n"
                                  "SECOND = POOL.take(2)\n"
                                  "@triton.jit(do_not_specialize=['n'])\n"
                                  "def given(out, n, M: tl.constexpr):\n"
                                  "    tl.store(out, call(M))\n";

static void a_hosts_objects_are_named_whatever_else_has_run(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = load_objects(host, pool_source);
    kiln_kernel *kernels[] = {host_kernel(module, "given", "1", "M=FIRST"),
                              host_kernel(module, "given", "1", "M=SECOND"),
                              host_kernel(module, "given", "1", "M=helpers.OWN")};
    const int picks[] = {0, 1, 7};
    for (int i = 0; i < 3; i++)
        check_pick(host, kernels[i], picks[i]);
    const char *names[] = {"a", "b", "c"};
    struct bytes bundle;
    assert_ok(kiln_bundle_export(kernels, names, 3, keep_bytes, &bundle));

    module = reopen(host, bundle);
    for (int i = 0; i < 3; i++)
        check_pick(host, kernel_of(module, names[(i + 1) % 3]), picks[(i + 1) % 3]);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 3);
}

/* Both objects of each pair have one repr. */
static void winners_and_keys_tell_objects_apart(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = load_objects(
        host, "@triton.heuristics({'K': lambda a: LARGE if a['n'] else SMALL})\n"
              "@triton.autotune([triton.Config({'M': make(1)}), triton.Config({'M': make(2)})],\n"
              "    ['K'])\n"
              "@triton.jit\n"
              "def tuned(out, n, K: tl.constexpr, M: tl.constexpr):\n"
              "    tl.store(out, call(K))\n");
    kiln_kernel *kernel = host_kernel(module, "tuned", "1", NULL);
    check_pick(host, kernel, 0);
    check_pick(host, kernel, 1);
    char *winners = NULL;
    assert_ok(kiln_kernel_export_winners(kernel, host_keep_text, &winners));
    static const char *const texts[] = {"K=SMALL", "K=LARGE", "M=tuned.<config 0>['M']",
                                        "M=tuned.<config 1>['M']"};
    for (uint32_t i = 0; i < LENGTH(texts); i++)
        assert_non_null(strstr(winners, texts[i]));
    free(winners);
}

static void check_square(struct host *host, kiln_kernel *kernel) {
    static uint16_t ones[128 * 64];
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 0x3c00;
    kiln_arg out = host_buffer(host, KILN_F32, 64 * 64, NULL);
    kiln_arg a = host_buffer(host, KILN_F16, LENGTH(ones), ones);
    assert_ok(kiln_launch(kernel, NULL, ARGS(out, a, kiln_int(128))));
    assert_true(host_read_float(host, out, 64 * 64 - 1) == 128);
}

static void tensor_maps_are_kept(void **state) {
    struct host *host = host_of(state);
    static const char source[] =
        "@triton.jit\n"
        "def square(out, a, n):\n"
        "    tiles = tl.make_tensor_descriptor(a, [n, 64], [64, 1], [64, 64])\n"
        "    sum = tl.zeros([64, 64], tl.float32)\n"
        "    for top in range(0, n, 64):\n"
        "        sum = tl.dot(tiles.load([top, 0]), tiles.load([top, 0]), sum)\n"
        "    at = tl.arange(0, 64)\n"
        "    tl.store(out + at[:, None] * 64 + at, sum)\n";
    kiln_kernel *kernel = host_kernel(host_module(host, source), "square", "1", NULL);
    for (int round = 0; round < 2; round++) {
        check_square(host, kernel);
        assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
        kiln_module *module = reopen(host, export_one(kernel));
        SKIP_UNLESS(strcmp(kiln_runtime_describe(host->runtime)->target, "sm_90") == 0, "no TMA");
        assert_non_null(strstr(kiln_bundle_manifest(module), "tensor_maps"));
        kernel = kernel_of(module, "square");
    }
}

/* A map that could not be made from its recipe would load the general binary as well. */
static void serve_square(struct host *host, kiln_module *module) {
    check_square(host, kernel_of(module, "square"));
    assert_int_equal(host_event_count(KILN_EVENT_LOAD), 1);
}

/* Like the other sample, this is never to be made again. */
static void the_first_formats_tensor_maps_are_encoded(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(strcmp(kiln_runtime_describe(host->runtime)->target, "sm_90") == 0, "no TMA");
    run_without_compiler(host, "square", "test/samples/bundle-1-maps.kiln");
}

/* Its four stages take 128 KiB, which an sm_80 card has and an sm_86 card has not. */
static const char product_source[] =
    "@triton.jit\n"
    "def product(a, out):\n"
    "    i, k = tl.arange(0, 128), tl.arange(0, 64)\n"
    "    total = tl.zeros([128, 128], tl.float32)\n"
    "    for start in tl.range(0, 512, 64, num_stages=4):\n"
    "        left = tl.load(a + i[:, None] * 512 + start + k)\n"
    "        total += tl.dot(left, tl.load(a + (start + k[:, None]) * 128 + i))\n"
    "    tl.store(out + i[:, None] * 128 + i, total)\n";

static void refuse_product(struct host *host, kiln_module *module) {
    const kiln_arg args[] = {host_buffer(host, KILN_F16, 128 * 512, NULL),
                             host_buffer(host, KILN_F32, 128 * 128, NULL)};
    assert_refused(kiln_launch(kernel_of(module, "product"), NULL, args, 2), KILN_ERROR_RESOURCES,
                   "bytes of shared memory, and the limit is 101376");
}

static void a_card_with_too_little_shared_memory_says_so(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(host_simulator(), "only the simulator can be another card");
    host->options.device = KILN_DEVICE_NONE;
    host->options.target = "sm_80";
    host_restart(host);
    kiln_kernel *kernel = host_kernel(host_module(host, product_source), "product", "1", NULL);
    const kiln_binary *binary;
    assert_ok(kiln_kernel_compile(
        kernel, ARGS(kiln_buffer(NULL, KILN_F16, 0), kiln_buffer(NULL, KILN_F32, 0)), NULL,
        &binary));
    setenv("KILN_SIM_CAPABILITY", "86", 1);
    run_without_compiler(host, "product", save(host, export_one(kernel)));
    unsetenv("KILN_SIM_CAPABILITY");
}

static void damage_is_refused(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = host_kernel(host_module(host, count_source), "count", "1", "SHAPE=(1,)");
    assert_ok(kiln_launch(kernel, NULL, ARGS(host_buffer(host, KILN_I64, 1, NULL))));
    struct bytes bundle = export_one(kernel);
    kiln_module *module;
    for (uint64_t at = 1; at < bundle.size; at += 37) {
        assert_refused(open_bytes(host, (struct bytes){bundle.start, at}, &module), KILN_ERROR_IO,
                       "bundle");
        bundle.start[at] ^= 4;
        assert_refused(open_bytes(host, bundle, &module), KILN_ERROR_IO, "bundle");
        bundle.start[at] ^= 4;
    }
    bundle.start[VERSION_AT]++;
    assert_refused(open_bytes(host, bundle, &module), KILN_ERROR_UNSUPPORTED, "version 2");
    bundle.start[VERSION_AT]--;

    /* Under a good checksum, a changed name or number is either harmless or refused. */
    int refusals = 0;
    for (char *at = bundle.start + MANIFEST_AT; *at; at += at[1] ? 2 : 1) {
        char original = *at;
        *at = '9';
        mend_checksum(bundle);
        refusals += open_bytes(host, bundle, &module) != KILN_OK ||
                    kiln_kernel_register(module, "count", NULL, &kernel) != KILN_OK;
        kiln_module_destroy(module);
        *at = original;
    }
    assert_true(refusals > 100);
    test_free(bundle.start);
}

static void the_command_makes_and_shows_one(void **state) {
    host_of(state);
    shell(0, "$KILN bundle --output $TMPDIR/tuned.kiln --device cuda examples/softmax.json && "
             "$KILN bundle --verbose $TMPDIR/tuned.kiln");
    shell_printed("softmax");
    shell_printed(" general");
    shell(0, "$KILN list $TMPDIR/tuned.kiln");
    shell_printed("softmax.py");
    shell(1, "cp README.md $TMPDIR/not.kiln; $KILN bundle $TMPDIR/not.kiln");
    shell_printed("this is not a bundle");
}

static void cuda_runs_with_no_nvrtc(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(strstr(shell(0, "$KILN doctor --device cpu"), "ok       NVRTC"),
                "NVRTC is not installed");
    shell(0, "$KILN bundle examples/transpose.cu --output $TMPDIR/cuda.kiln --target sm_75 "
             "--signature '*fp32, *fp32, i32, i32' --config 'TILE=16, ROWS=4' "
             "--grid 'cdiv(width, TILE), cdiv(height, TILE)' --block 'TILE, ROWS'");
    kiln_module *module;
    setenv("KILN_NVRTC", "/nowhere", 1);
    kiln_status status = kiln_module_load(host->runtime, shell_path("cuda.kiln"), &module);
    unsetenv("KILN_NVRTC");
    assert_ok(status);
    kiln_arg in = host_buffer(host, KILN_F32, 6, (float[]){1, 2, 3, 4, 5, 6});
    kiln_arg out = host_buffer(host, KILN_F32, 6, NULL);
    float result[6];
    assert_ok(
        kiln_launch(kernel_of(module, "transpose"), NULL, ARGS(out, in, kiln_int(2), kiln_int(3))));
    host_read(host, out, result);
    assert_memory_equal(result, ((float[]){1, 4, 2, 5, 3, 6}), sizeof result);
}

/* The process that run_without_compiler starts. */
static int serve(const char *mode, const char *path) {
    void *state;
    kiln_module *module;
    host_on_gpu(&state);
    struct host *host = host_of(&state);
    assert_ok(kiln_module_load(host->runtime, path, &module));
    if (strcmp(mode, "square") == 0)
        serve_square(host, module);
    else if (strcmp(mode, "objects") == 0)
        serve_objects(host, module);
    else if (strcmp(mode, "product") == 0)
        refuse_product(host, module);
    else
        serve_ramp(host, module, mode);
    return host_tear_down(&state);
}

int main(int argc, char **argv) {
    if (argc == 3)
        return serve(argv[1], argv[2]);
    const struct CMUnitTest tests[] = {
        ON_GPU(it_runs_with_no_source_and_no_compiler),
        ON_GPU(a_later_gpu_assembles_its_ptx),
        ON_GPU(a_bundle_of_the_first_format_opens_whole),
        ON_BOTH(any_other_device_compiles_its_source),
        ON_GPU(another_builds_bundle_is_used_and_can_be_exported_again),
        ON_BOTH(rows_and_pins_are_kept_and_hooks_are_asked_for),
        ON_GPU(objects_may_be_met_in_any_order),
        ON_GPU(objects_are_named_by_their_place_in_the_source),
        ON_GPU(a_hosts_objects_are_named_whatever_else_has_run),
        ON_CPU(winners_and_keys_tell_objects_apart),
        ON_GPU(tensor_maps_are_kept),
        ON_GPU(the_first_formats_tensor_maps_are_encoded),
        ON_GPU(a_card_with_too_little_shared_memory_says_so),
        ON_GPU(damage_is_refused),
        ON_GPU(the_command_makes_and_shows_one),
        ON_GPU(cuda_runs_with_no_nvrtc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
