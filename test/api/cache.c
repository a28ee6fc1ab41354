/* The cache of binaries: what hits, what must miss, and what a bad disk cannot break. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char constant_source[] = "@triton.jit\n"
                                      "def constant(out, VALUE: tl.constexpr):\n"
                                      "    tl.store(out, VALUE)\n";

/* Runs a kernel of its own for each value, and says whether that took a compile. */
static bool compiles_for(struct host *host, int64_t value) {
    int before = host_event_count(KILN_EVENT_COMPILE);
    kiln_module *module = host_module(host, constant_source);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(
        kiln_launch(host_kernel(module, "constant", "1", NULL), NULL, ARGS(out, kiln_int(value))));
    assert_int_equal(host_read_int(host, out, 0), value);
    kiln_module_destroy(module);
    return host_event_count(KILN_EVENT_COMPILE) > before;
}

struct census {
    int sound, damaged;
    uint64_t bytes;
    char newest[512];
};

static void count_entry(void *user, const kiln_cache_entry *entry) {
    struct census *census = user;
    if (!census->sound && !census->damaged)
        snprintf(census->newest, sizeof census->newest, "%s", entry->path);
    assert_string_equal(entry->name, entry->sound ? "constant" : "");
    census->sound += entry->sound != 0;
    census->damaged += !entry->sound;
    census->bytes += entry->bytes;
}

static struct census take_census(struct host *host) {
    struct census census = {0};
    assert_ok(kiln_cache_visit(host->runtime, count_entry, &census));
    return census;
}

/* ---- Other processes ---- */

enum {
    CHILD_COMPILED = 1,
    CHILD_MAPPED_LLVM = 2,
    CHILD_MAPPED_ASSEMBLER = 4,
    CHILD_LACKED_CACHE = 8
};

/* A failed assertion outside a test ends the process with status 255. */
static int be_child(const char *device, const char *value) {
    void *state;
    host_on_cpu(&state);
    struct host *host = state;
    host->options = (kiln_runtime_options){.size = sizeof host->options,
                                           .device = strcmp(device, "cpu") == 0 ? KILN_DEVICE_CPU
                                                                                : KILN_DEVICE_CUDA};
    host_restart(host);
    int result = compiles_for(host, strtol(value, NULL, 10)) ? CHILD_COMPILED : 0;
    result |= host_has_mapped("libkiln-llvm") ? CHILD_MAPPED_LLVM : 0;
    result |= host_has_mapped("libnvJitLink") ? CHILD_MAPPED_ASSEMBLER : 0;
    result |= kiln_runtime_describe(host->runtime)->cache_folder ? 0 : CHILD_LACKED_CACHE;
    host_tear_down(&state);
    return result;
}

static int run_child(const struct host *host, const char *value) {
    char variable[320];
    snprintf(variable, sizeof variable, "KILN_CACHE_DIR=%s", host->cache);
    return host_run_self(host->options.device == KILN_DEVICE_CPU ? "cpu" : "cuda", value,
                         (const char *[]){variable, NULL});
}

static void a_second_process_compiles_nothing(void **state) {
    struct host *host = host_of(state);
    assert_int_equal(run_child(host, "5") & ~CHILD_MAPPED_ASSEMBLER,
                     CHILD_COMPILED | CHILD_MAPPED_LLVM);
    /* The CPU needs LLVM to load a binary. */
    assert_int_equal(run_child(host, "5"),
                     host->options.device == KILN_DEVICE_CPU ? CHILD_MAPPED_LLVM : 0);
}

static void *race(void *host) {
    return (void *)(intptr_t)run_child(host, "7");
}

static void many_processes_fill_one_cold_cache(void **state) {
    struct host *host = host_of(state);
    pthread_t racers[6];
    for (uint32_t i = 0; i < LENGTH(racers); i++)
        assert_int_equal(pthread_create(&racers[i], NULL, race, host), 0);
    intptr_t results = 0;
    for (uint32_t i = 0; i < LENGTH(racers); i++) {
        void *result;
        pthread_join(racers[i], &result);
        results |= (intptr_t)result;
    }
    assert_int_equal(results, CHILD_COMPILED | CHILD_MAPPED_LLVM);
    char pattern[320];
    glob_t files;
    snprintf(pattern, sizeof pattern, "%s/*", host->cache);
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    globfree(&files);
    assert_int_equal(take_census(host).sound, 1);
}

static void the_default_folder_follows_xdg(void **state) {
    struct host *host = host_of(state);
    char home[320], cache_home[320], folder[320];
    snprintf(home, sizeof home, "HOME=%s", host->folder);
    snprintf(cache_home, sizeof cache_home, "XDG_CACHE_HOME=%s/xdg", host->folder);
    int cold = CHILD_COMPILED | CHILD_MAPPED_LLVM;
    struct stat facts;

    const char *only_home[] = {"KILN_CACHE_DIR=", "XDG_CACHE_HOME=", home, NULL};
    assert_int_equal(host_run_self("cpu", "1", only_home), cold);
    snprintf(folder, sizeof folder, "%s/.cache/kiln", host->folder);
    assert_int_equal(stat(folder, &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0700);

    const char *both[] = {"KILN_CACHE_DIR=", cache_home, home, NULL};
    assert_int_equal(host_run_self("cpu", "1", both), cold);
    snprintf(folder, sizeof folder, "%s/xdg/kiln", host->folder);
    assert_int_equal(stat(folder, &facts), 0);

    snprintf(home, sizeof home, "HOME=%s/nowhere", host->folder);
    assert_int_equal(host_run_self("cpu", "1", only_home), cold | CHILD_LACKED_CACHE);
}

/* ---- Keys ---- */

static int64_t run_file(struct host *host, const char *helpers, const char *kernel) {
    host_write_file(host, "helpers.py", helpers);
    kiln_module *module;
    assert_ok(kiln_module_load(host->runtime, host_write_file(host, "main.py", kernel), &module));
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(host_kernel(module, "run", "1", NULL), NULL, &out, 1));
    int64_t result = host_read_int(host, out, 0);
    kiln_module_destroy(module);
    return result;
}

#define HELPERS(base, operator)              \
    "import triton, triton.language as tl\n" \
    "BASE = tl.constexpr(" base ")\n"        \
    "@triton.jit\n"                          \
    "def step(x):\n"                         \
    "    return x "                          \
    operator" BASE\n"
#define KERNEL(before, start)                 \
    "import triton, triton.language as tl\n"  \
    "import helpers\n" before "@triton.jit\n" \
    "def run(out):\n"                         \
    "    tl.store(out, helpers.step(" start "))\n"

static void an_edit_to_anything_reached_is_a_miss(void **state) {
    struct host *host = host_of(state);
    assert_int_equal(run_file(host, HELPERS("3", "+"), KERNEL("", "10")), 13);
    assert_int_equal(run_file(host, HELPERS("4", "+"), KERNEL("", "10")), 14);
    assert_int_equal(run_file(host, HELPERS("4", "*"), KERNEL("", "10")), 40);
    assert_int_equal(run_file(host, HELPERS("4", "*"), KERNEL("", "11")), 44);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 4);

    host_restart(host);
    assert_int_equal(run_file(host, HELPERS("2 + 2", "*"), KERNEL("# Moved.\nN = 1\n", "11")), 44);
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 4);
    assert_int_equal(host_event_count(KILN_EVENT_CACHE_HIT), 1);
}

/* Runs a kernel that stores what `expression` gives while it compiles, with a value that the host
 * supplies unless that is NULL. */
static int64_t run_reading(struct host *host, const char *before, const char *expression,
                           const kiln_named *supplied) {
    char source[1024];
    snprintf(source, sizeof source,
             "import functools, importlib, os, platform, torch, triton, triton.language as tl\n"
             "%s\n@triton.constexpr_function\ndef read():\n    return %s\n"
             "@triton.jit\ndef run(out):\n    tl.store(out, read())\n",
             before, expression);
    kiln_module_options options = {.size = sizeof options,
                                   .path = host_write_file(host, "main.py", source),
                                   .values = supplied,
                                   .value_count = supplied != NULL};
    kiln_module *module;
    assert_ok(kiln_module_create(host->runtime, &options, &module));
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(host_kernel(module, "run", "1", NULL), NULL, &out, 1));
    return host_read_int(host, out, 0);
}

static void what_the_host_supplies_to_a_builtin_is_in_the_key(void **state) {
    struct host *host = host_of(state);
    static const struct {
        const char *before, *expression, *name;
    } readers[] = {
        {"", "int(os.getenv('SCALE'))", "os.environ.SCALE"},
        {"name = 'environ'", "int(getattr(os, name)['SCALE'])", "os.environ.SCALE"},
        {"def f():\n import os as o\n return o.getenv('SCALE')", "int(f())", "os.environ.SCALE"},
        {"", "int(platform.python_version())", "sys.version"},
        {"import empty\nname = 'EXTRA'", "int(getattr(empty, name))", "EXTRA"},
    };
    host_write_file(host, "empty.py", "");
    for (uint32_t i = 0; i < LENGTH(readers); i++) {
        int before = host_event_count(KILN_EVENT_COMPILE);
        for (int round = 0; round < 3; round++) {
            kiln_named supplied = {readers[i].name, kiln_string(round ? "3" : "2")};
            assert_int_equal(run_reading(host, readers[i].before, readers[i].expression, &supplied),
                             round ? 3 : 2);
        }
        assert_int_equal(host_event_count(KILN_EVENT_COMPILE), before + 2);
    }
}

static void a_module_that_is_found_by_a_computed_name_is_never_stale(void **state) {
    struct host *host = host_of(state);
    static const char *const readers[][2] = {
        {"", "importlib.import_module('shop.part').V"},
        {"from shop import part", "globals()['part'].V"},
        {"import shop.part", "getattr(shop, 'part').V"},
        {"import shop.part\nname = 'part'", "getattr(shop, name).V"},
        {"def f():\n import shop.part\n return shop.part.V", "f()"},
        {"import builtins\nfrom shop import part\nname = 'globals'",
         "getattr(builtins, name)()['part'].V"},
        {"@functools.cache\ndef f(): return importlib.import_module('shop.part').V\nN = f()",
         "f() + 0 * bool(N)"},
    };
    shell(0, "mkdir %s/shop", host->folder);
    host_write_file(host, "shop/__init__.py", "");
    for (uint32_t i = 0; i < LENGTH(readers); i++) {
        host_write_file(host, "shop/part.py", "V = 2");
        assert_int_equal(run_reading(host, readers[i][0], readers[i][1], NULL), 2);
        host_write_file(host, "shop/part.py", "V = 3");
        assert_int_equal(run_reading(host, readers[i][0], readers[i][1], NULL), 3);
        host_restart(host);
        host_write_file(host, "shop/part.py", "V = 4");
        assert_int_equal(run_reading(host, readers[i][0], readers[i][1], NULL), 4);
    }
}

static void a_change_to_the_language_is_in_the_key(void **state) {
    struct host *host = host_of(state);
    static const char format[] = "@triton.jit\ndef own(x):\n    return %d\ntl.sum = own\n"
                                 "@triton.jit\ndef run(out):\n"
                                 "    tl.store(out, tl.arange(0, 2).sum())\n";
    for (int value = 2; value < 4; value++) {
        char source[256];
        snprintf(source, sizeof source, format, value);
        kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
        assert_ok(
            kiln_launch(host_kernel(host_module(host, source), "run", "1", NULL), NULL, &out, 1));
        assert_int_equal(host_read_int(host, out, 0), value);
    }
}

static void objects_that_only_is_tells_apart_have_their_own_binaries(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_module(host, "class Mode: ...\nA, B = Mode(), Mode()\n"
                                            "@triton.constexpr_function\n"
                                            "def is_a(mode):\n    return int(mode is A)\n"
                                            "@triton.jit\ndef run(out, M: tl.constexpr):\n"
                                            "    tl.store(out, is_a(M))\n");
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    assert_ok(kiln_launch(host_kernel(module, "run", "1", "M=A"), NULL, &out, 1));
    assert_int_equal(host_read_int(host, out, 0), 1);
    assert_ok(kiln_launch(host_kernel(module, "run", "1", "M=B"), NULL, &out, 1));
    assert_int_equal(host_read_int(host, out, 0), 0);
}

/* The child runs on a card of its own, with the parent's cache. */
static int read_on_another_card(const char *expression) {
    void *state;
    host_on_gpu(&state);
    struct host *host = state;
    host->options.cache_folder = getenv("PARENTS_CACHE");
    host_restart(host);
    int result = (int)run_reading(host, "", expression, NULL);
    result += host_event_count(KILN_EVENT_COMPILE) ? 100 : 0;
    host_tear_down(&state);
    return result;
}

/* What the kernel stored, plus 100 if it was compiled. */
static int read_card(const struct host *host, const char *expression, const char *card) {
    char cache[320];
    snprintf(cache, sizeof cache, "PARENTS_CACHE=%s", host->cache);
    return host_run_self("read", expression, (const char *[]){cache, card, NULL});
}

static void what_a_kernel_reads_of_the_card_is_in_the_key(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(host_simulator(), "only the simulator can be another card");
    static const char *const readers[][3] = {
        {"torch.cuda.get_device_properties(0).total_memory >> 30", "KILN_SIM_MEMORY=2147483648",
         "KILN_SIM_MEMORY=3221225472"},
        {"int(torch.cuda.get_device_name()[0])", "KILN_SIM_NAME=2", "KILN_SIM_NAME=3"},
        {"int(getattr(torch, 'CUDA'.lower()).get_device_name()[0])", "KILN_SIM_NAME=2",
         "KILN_SIM_NAME=3"},
        {"int(triton.runtime.driver.active.get_device_interface().get_device_name()[0])",
         "KILN_SIM_NAME=2", "KILN_SIM_NAME=3"},
    };
    for (uint32_t i = 0; i < LENGTH(readers); i++) {
        assert_int_equal(read_card(host, readers[i][0], readers[i][1]), 102);
        assert_int_equal(read_card(host, readers[i][0], readers[i][2]), 103);
        assert_int_equal(read_card(host, readers[i][0], readers[i][1]), 2);
    }
}

static void cards_share_a_kernel_that_asks_only_for_their_generation(void **state) {
    struct host *host = host_of(state);
    SKIP_UNLESS(host_simulator(), "only the simulator can be another card");
    static const char expression[] =
        "tl.target_info.current_target().warp_size + tl.target_info.cuda_capability_geq(7) + "
        "triton.runtime.driver.active.get_current_target().warp_size + hasattr(torch, 'int8') + "
        "getattr(tl, 'INT8'.lower()).itemsize + bool(torch.cuda.get_device_capability())";
    assert_int_equal(read_card(host, expression, "KILN_SIM_NAME=2"), 168);
    assert_int_equal(read_card(host, expression, "KILN_SIM_NAME=3"), 68);
    assert_int_equal(read_card(host, expression, "KILN_SIM_MEMORY=2147483648"), 68);
}

static void with_line_information_a_move_is_a_miss(void **state) {
    struct host *host = host_of(state);
    host->options.flags = KILN_LINE_INFORMATION;
    host_restart(host);
    run_file(host, HELPERS("3", "+"), KERNEL("", "10"));
    run_file(host, HELPERS("3", "+"), KERNEL("", "10"));
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
    run_file(host, HELPERS("3", "+"), KERNEL("\n", "10"));
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 2);
}

static void each_option_and_constant_is_in_the_key(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_module(host, constant_source);
    const char *const configs[] = {
        "VALUE=1",
        "VALUE=1.0",
        "VALUE=True",
        "VALUE=1, num_warps=2",
        "VALUE=1, num_stages=2",
        "VALUE=1, maxnreg=64",
        "VALUE=1, enable_fp_fusion=False",
        "VALUE=1, debug=True",
    };
    const kiln_binary *binaries[LENGTH(configs)];
    for (uint32_t i = 0; i < LENGTH(configs); i++) {
        assert_ok(kiln_kernel_compile(host_kernel(module, "constant", "1", configs[i]),
                                      ARGS(kiln_buffer(NULL, KILN_I64, 1)), NULL, &binaries[i]));
        for (uint32_t earlier = 0; earlier < i; earlier++)
            assert_string_not_equal(binaries[i]->hash, binaries[earlier]->hash);
    }
}

static void a_cached_assert_names_its_line_of_today(void **state) {
    struct host *host = host_of(state);
    const char *const sources[] = {
        "@triton.jit(debug=True)\ndef run(n):\n    assert n < 0, 'too large'\n",
        "\n@triton.jit(debug=True)\ndef run(n):\n    # Note.\n    assert n < 0, 'too large'\n"};
    const char *const places[] = {"test.py:5: ", "test.py:7: "};
    for (int i = 0; i < 2; i++) {
        kiln_kernel *kernel = host_kernel(host_module(host, sources[i]), "run", "1", NULL);
        assert_ok(kiln_launch(kernel, NULL, ARGS(kiln_int(3))));
        assert_refused(kiln_synchronize(host->runtime, NULL), KILN_ERROR_ASSERT, places[i]);
    }
    assert_int_equal(host_event_count(KILN_EVENT_COMPILE), 1);
}

/* ---- Damage ---- */

static void flip_bit(const char *path, off_t offset) {
    int file = open(path, O_RDWR);
    unsigned char byte;
    assert_int_equal(pread(file, &byte, 1, offset), 1);
    byte ^= 4;
    assert_int_equal(pwrite(file, &byte, 1, offset), 1);
    close(file);
}

static void a_damaged_entry_is_replaced(void **state) {
    struct host *host = host_of(state);
    assert_true(compiles_for(host, 5));
    struct census whole = take_census(host);
    off_t size = (off_t)whole.bytes;
    const off_t places[] = {0, 8, 20, size / 2, size - 1};
    for (uint32_t i = 0; i < 2 * LENGTH(places); i++) {
        if (i % 2)
            flip_bit(whole.newest, places[i / 2]);
        else
            assert_int_equal(truncate(whole.newest, places[i / 2]), 0);
        assert_int_equal(take_census(host).damaged, 1);
        assert_true(compiles_for(host, 5));
        assert_false(compiles_for(host, 5));
    }
}

static void an_entry_under_another_name_is_a_miss(void **state) {
    struct host *host = host_of(state);
    assert_true(compiles_for(host, 5));
    struct census five = take_census(host);
    assert_int_equal(unlink(five.newest), 0);
    assert_true(compiles_for(host, 6));
    assert_int_equal(rename(take_census(host).newest, five.newest), 0);
    assert_int_equal(take_census(host).damaged, 1);
    assert_true(compiles_for(host, 5));
}

static void an_entry_that_the_driver_rejects_is_a_miss(void **state) {
    struct host *host = host_of(state);
    const struct sim_control *sim = host_simulator();
    SKIP_UNLESS(sim, "only the simulator fails on request");
    assert_true(compiles_for(host, 5));
    sim->fail_call("cuModuleLoadData", 1, 209);
    assert_true(compiles_for(host, 5));
}

static void nothing_is_stored_once_the_device_is_lost(void **state) {
    struct host *host = host_of(state);
    const struct sim_control *sim = host_simulator();
    SKIP_UNLESS(sim, "only the simulator fails on request");
    kiln_kernel *kernel = host_kernel(host_module(host, constant_source), "constant", "1", NULL);
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    sim->fail_call("cuModuleLoadData", 1, 700);
    assert_refused(kiln_launch(kernel, NULL, ARGS(out, kiln_int(5))), KILN_ERROR_DEVICE_LOST, NULL);
    assert_int_equal(take_census(host).sound, 0);
}

/* ---- Bad disks ---- */

static void a_full_disk_fails_no_launch(void **state) {
    struct host *host = host_of(state);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_DFL);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    kiln_arg out = host_buffer(host, KILN_I64, 1, NULL);
    kiln_kernel *kernel = host_kernel(host_module(host, constant_source), "constant", "1", NULL);
    kiln_status status = kiln_launch(kernel, NULL, ARGS(out, kiln_int(5)));
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_ok(status);
    assert_int_equal(host_read_int(host, out, 0), 5);
    /* The folder is empty: not even a draft is left. */
    assert_int_equal(rmdir(host->cache), 0);

    assert_true(compiles_for(host, 6));
    assert_false(compiles_for(host, 6));
}

static void a_folder_that_cannot_be_made_fails_no_launch(void **state) {
    struct host *host = host_of(state);
    char folder[600];
    snprintf(folder, sizeof folder, "%s/cache", host_write_file(host, "file", ""));
    host->options.cache_folder = folder;
    host_restart(host);
    assert_null(kiln_runtime_describe(host->runtime)->cache_folder);
    assert_non_null(strstr(kiln_runtime_describe(host->runtime)->cache_problem, folder));
    assert_true(compiles_for(host, 5));
    assert_refused(kiln_cache_prune(host->runtime, 0), KILN_ERROR_NOT_FOUND, folder);
}

static void what_others_can_write_is_not_trusted(void **state) {
    struct host *host = host_of(state);
    mode_t usual = umask(0);
    assert_true(compiles_for(host, 5));
    umask(usual);
    assert_false(compiles_for(host, 5));
    assert_int_equal(chmod(take_census(host).newest, 0666), 0);
    assert_true(compiles_for(host, 5));

    assert_int_equal(chmod(host->cache, 0777), 0);
    host_restart(host);
    assert_non_null(strstr(kiln_runtime_describe(host->runtime)->cache_problem, "other users"));
    assert_true(compiles_for(host, 5));
    host->options.flags = KILN_TRUST_CACHE;
    host_restart(host);
    assert_false(compiles_for(host, 5));
    host->options.flags |= KILN_NO_DISK_CACHE;
    host_restart(host);
    assert_true(compiles_for(host, 5));
}

/* ---- The limit ---- */

/* File times are coarse, so this stands in for the passing of time. */
static void age_entry(void *user, const kiln_cache_entry *entry) {
    (void)user;
    struct timespec earlier = {.tv_sec = entry->last_used - 10};
    assert_int_equal(utimensat(AT_FDCWD, entry->path, (struct timespec[]){earlier, earlier}, 0), 0);
}

static bool compiles_later(struct host *host, int64_t value) {
    assert_ok(kiln_cache_visit(host->runtime, age_entry, NULL));
    return compiles_for(host, value);
}

static void the_least_recently_used_goes_first(void **state) {
    struct host *host = host_of(state);
    assert_int_equal(kiln_runtime_describe(host->runtime)->cache_limit, 1 << 30);
    assert_true(compiles_for(host, 100));
    host->options.cache_limit = 4 * take_census(host).bytes;
    host_restart(host);
    for (int value = 101; value < 108; value++) {
        assert_true(compiles_later(host, value));
        assert_false(compiles_later(host, 100));
        assert_in_range(take_census(host).bytes, 1, host->options.cache_limit);
    }
    assert_false(compiles_later(host, 107));
    assert_true(compiles_later(host, 101));
}

static void pruning_removes_only_what_is_kilns(void **state) {
    struct host *host = host_of(state);
#define KEY "cache/0123456789abcdef0123456789abcdef.kiln"
    char notes[512], fresh[512], stale[512];
    snprintf(notes, sizeof notes, "%s", host_write_file(host, "cache/notes.kiln", "mine"));
    snprintf(fresh, sizeof fresh, "%s", host_write_file(host, KEY ".1.tmp", "being written"));
    snprintf(stale, sizeof stale, "%s", host_write_file(host, KEY ".2.tmp", "abandoned"));
    assert_int_equal(utimensat(AT_FDCWD, stale, (struct timespec[]){{0}, {0}}, 0), 0);
    host_write_file(host, KEY, "damaged");
    assert_true(compiles_later(host, 5));
    assert_true(compiles_later(host, 6));

    assert_ok(kiln_cache_prune(host->runtime, UINT64_MAX));
    struct census census = take_census(host);
    assert_true(census.sound == 2 && census.damaged == 0);
    assert_ok(kiln_cache_prune(host->runtime, census.bytes - 1));
    assert_int_equal(take_census(host).sound, 1);
    assert_false(compiles_for(host, 6));
    assert_ok(kiln_cache_prune(host->runtime, 0));
    assert_int_equal(take_census(host).sound, 0);
    assert_true(access(notes, F_OK) == 0 && access(fresh, F_OK) == 0 && access(stale, F_OK) != 0);
}

static void the_environment_sets_the_limit(void **state) {
    struct host *host = host_of(state);
    kiln_runtime *runtime;
    static const char *const spellings[] = {"20971520", "20480k", "20M", "20MB", "20MiB"};
    for (size_t i = 0; i < LENGTH(spellings); i++) {
        setenv("KILN_CACHE_LIMIT", spellings[i], 1);
        host_restart(host);
        assert_int_equal(kiln_runtime_describe(host->runtime)->cache_limit, 20 << 20);
    }
    setenv("KILN_CACHE_LIMIT", "0", 1);
    host_restart(host);
    assert_int_equal(kiln_runtime_describe(host->runtime)->cache_limit, 1 << 30);
    setenv("KILN_CACHE_LIMIT", "20 apples", 1);
    kiln_status status = kiln_runtime_create(&host->options, &runtime);
    unsetenv("KILN_CACHE_LIMIT");
    assert_refused(status, KILN_ERROR_ARGUMENT, "KILN_CACHE_LIMIT is '20 apples'");
}

int main(int count, char **arguments) {
    if (count == 3 && strcmp(arguments[1], "read") == 0)
        return read_on_another_card(arguments[2]);
    if (count == 3)
        return be_child(arguments[1], arguments[2]);
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_second_process_compiles_nothing),
        ON_CPU(many_processes_fill_one_cold_cache),
        ON_CPU(the_default_folder_follows_xdg),
        ON_BOTH(an_edit_to_anything_reached_is_a_miss),
        ON_CPU(what_the_host_supplies_to_a_builtin_is_in_the_key),
        ON_CPU(a_module_that_is_found_by_a_computed_name_is_never_stale),
        ON_CPU(a_change_to_the_language_is_in_the_key),
        ON_CPU(objects_that_only_is_tells_apart_have_their_own_binaries),
        ON_GPU(what_a_kernel_reads_of_the_card_is_in_the_key),
        ON_GPU(cards_share_a_kernel_that_asks_only_for_their_generation),
        ON_GPU(with_line_information_a_move_is_a_miss),
        ON_GPU(each_option_and_constant_is_in_the_key),
        ON_BOTH(a_cached_assert_names_its_line_of_today),
        ON_BOTH(a_damaged_entry_is_replaced),
        ON_CPU(an_entry_under_another_name_is_a_miss),
        ON_GPU(an_entry_that_the_driver_rejects_is_a_miss),
        ON_GPU(nothing_is_stored_once_the_device_is_lost),
        ON_CPU(a_full_disk_fails_no_launch),
        ON_CPU(a_folder_that_cannot_be_made_fails_no_launch),
        ON_CPU(what_others_can_write_is_not_trusted),
        ON_CPU(the_least_recently_used_goes_first),
        ON_CPU(pruning_removes_only_what_is_kilns),
        ON_CPU(the_environment_sets_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
