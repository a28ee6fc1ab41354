/* Inductor's decorators: the candidates that each gives, their limits, and each kind of grid. */
#include "test/support/tuned.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static kiln_kernel *kernel_of(kiln_module *module, const char *name) {
    kiln_kernel *kernel;
    assert_ok(tuned_register(module, name, (kiln_kernel_options){0},
                             (kiln_tune_options){.descent_ms = 100}, &kernel));
    return kernel;
}

/* Such as "1024;4 512;8": each config's values, then its warps. */
static const char *list_configs(const kiln_kernel *kernel) {
    static char list[1024];
    FILE *out = fmemopen(list, sizeof list, "w");
    const kiln_config *config;
    for (uint32_t i = 0; (config = kiln_kernel_config(kernel, i)); i++) {
        fputs(i ? " " : "", out);
        for (uint32_t j = 0; j < config->value_count; j++)
            fprintf(out, "%s%lld", j ? "," : "", (long long)config->values[j].value.as.i);
        fprintf(out, ";%d", config->num_warps);
    }
    fclose(out);
    return list;
}

static void each_decorator_gives_its_candidates(void **state) {
    static const struct {
        const char *name, *configs;
    } cases[] = {
        {"large_line", "1024;4 512;8"},
        {"hinted_line", "256;4 128;4 64;2"},
        {"single", "1;1"},
        {"square", "32,32;4"},
        {"plane_of_old", "256,4;4"},
        {"cube", "16,16,16;8"},
        {"inner", "2,2048;16"},
        {"outer", "8,64;4"},
        {"steady", "2,2048;16"},
        {"inner_of_old", "2,2048;16"},
        {"short_rows", "1;2 8;4 32;8"},
        {"long_rows", "2;1"},
        {"row_each", ";8"},
        {"short_scan", "256;2"},
        {"cooperative", "2,1024,16;8"},
        {"mix_order", "2,64,3;4 2,64,3;2"},
        {"sequential", ";8"},
        {"flattened", "32,32,2,2048;16 32,32,2,2048;4"},
        {"batched", "1,16,64,32;4 1,16,32,64;2 1,16,64,64;4 1,16,64,64;8"},
        {"template", ";2"},
        {"fixed", "8192,2;16"},
        {"unequal", "64,8;4 64;4"},
    };
    kiln_module *module = host_load(host_of(state), "inductor.py");
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        const char *configs = list_configs(kernel_of(module, cases[i].name));
        if (strcmp(configs, cases[i].configs) != 0)
            fail_msg("%s has %s, not %s", cases[i].name, configs, cases[i].configs);
    }
    assert_int_equal(kiln_kernel_config(kernel_of(module, "template"), 0)->num_stages, 5);
}

static void each_grid_type_gives_its_grid(void **state) {
    static const struct {
        const char *name;
        uint32_t config;
        int64_t sizes[3], grid[3];
    } cases[] = {
        {"square", 0, {65, 33}, {2, 3, 1}},
        {"plane_of_old", 0, {513, 4}, {1, 3, 1}},
        {"cube", 0, {17, 33, 49}, {4, 3, 2}},
        {"tall", 0, {INT64_C(1024) * 65537, 1}, {1, 32769, 2}},
        {"inner_of_old", 0, {1023, 9}, {512, 1, 1}},
        {"row_each", 0, {50, 1000}, {50, 1, 1}},
        {"short_scan", 0, {3, 513}, {3, 3, 1}},
        {"cooperative", 0, {3, 9}, {16, 2, 1}},
        {"mix_order", 0, {129, 9}, {3, 1, 1}},
        {"sequential", 0, {1025}, {3 + 2 + 4, 1, 1}},
        {"round_robin", 0, {1025}, {3 * 4, 1, 1}},
        {"tall_combo", 0, {1}, {1, 32769, 2}},
        {"flattened", 0, {9}, {4 * 2 + 5 + 7, 1, 1}},
        {"batched", 0, {3, 17, 129}, {3, 2, 3}},
        {"template", 0, {1, 7}, {7, 2, 1}},
        {"fixed", 0, {8193, 1}, {2, 1, 1}},
        {"unequal", 0, {1, 17}, {3, 2, 1}},
        {"unequal", 1, {1, 17}, {1, 1, 1}},
    };
    kiln_module *module = host_load(host_of(state), "inductor.py");
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        kiln_kernel *kernel = kernel_of(module, cases[i].name);
        const kiln_arg args[] = {kiln_int(cases[i].sizes[0]), kiln_int(cases[i].sizes[1]),
                                 kiln_int(cases[i].sizes[2])};
        kiln_launch_options options = {.size = sizeof options,
                                       .config = kiln_kernel_config(kernel, cases[i].config)};
        kiln_resolution resolution = {.size = sizeof resolution};
        assert_ok(kiln_kernel_resolve(kernel, args, kiln_kernel_describe(kernel)->slot_count,
                                      &options, &resolution));
        if (memcmp(resolution.grid, cases[i].grid, sizeof resolution.grid) != 0)
            fail_msg("%s has the grid (%d, %d, %d)", cases[i].name, (int)resolution.grid[0],
                     (int)resolution.grid[1], (int)resolution.grid[2]);
    }
}

static void a_large_kernel_tries_more_within_the_limits(void **state) {
    kiln_module *module = host_load(host_of(state), "inductor.py");
    assert_non_null(strstr(list_configs(kernel_of(module, "large_line")), "1024;4 512;8 256;2"));
    assert_string_equal(list_configs(kernel_of(module, "steady")), "2,2048;16");
    const kiln_config *config;
    kiln_kernel *tall = kernel_of(module, "tall");
    for (uint32_t i = 0; (config = kiln_kernel_config(tall, i)); i++) {
        assert_int_equal(tuned_value(config, "XBLOCK"), 1);
        assert_in_range(tuned_value(config, "YBLOCK"), 1, 1024);
    }
    kiln_kernel *scan = kernel_of(module, "long_scan");
    for (uint32_t i = 0; (config = kiln_kernel_config(scan, i)); i++)
        assert_in_range(tuned_value(config, "R0_BLOCK"), 256, 65536);
    assert_refused(kiln_kernel_pin(scan, &(kiln_config){.text = "R0_BLOCK=128"}),
                   KILN_ERROR_ARGUMENT, "limit");
}

/* The body has no mask, so a block that is too large would reach the second half. */
static void descent_keeps_a_kernel_with_no_mask_in_bounds(void **state) {
    struct host *host = host_of(state);
    kiln_module *module = host_load(host, "inductor.py");
    for (int64_t n = 1; n <= 4096; n *= 4096) {
        kiln_arg x = host_buffer(host, KILN_F32, 2 * n, NULL);
        kiln_arg first = kiln_buffer(x.as.data, KILN_F32, n);
        assert_ok(kiln_launch(kernel_of(module, n == 1 ? "single" : "multiple"), NULL,
                              ARGS(first, kiln_int(n))));
        assert_all(host, first, 1);
        assert_all(host, kiln_buffer((float *)x.as.data + n, KILN_F32, n), 0);
    }
}

static void a_winner_found_by_descent_is_stored_and_serves_other_sizes(void **state) {
    struct host *host = host_of(state);
    char winner[128] = "";
    float ones[8 * 250];
    for (uint32_t i = 0; i < LENGTH(ones); i++)
        ones[i] = 1;
    for (int64_t rows = 8; rows >= 7; rows--, host_restart(host)) {
        kiln_kernel *kernel = kernel_of(host_load(host, "inductor.py"), "sums");
        const kiln_arg args[] = {host_buffer(host, KILN_F32, LENGTH(ones), ones),
                                 host_buffer(host, KILN_F32, rows, NULL), kiln_int(rows),
                                 kiln_int(30 * rows)};
        assert_ok(kiln_launch(kernel, NULL, args, 4));
        assert_all(host, args[1], (float)(30 * rows));
        kiln_resolution resolution = tuned_resolve(kernel, args, 4);
        assert_null(kiln_kernel_config(kernel, 1));
        assert_true(resolution.trial_count > 3);
        if (*winner)
            assert_string_equal(resolution.config->text, winner);
        snprintf(winner, sizeof winner, "%s", resolution.config->text);
    }
    assert_int_equal(host_event_count(KILN_EVENT_TUNED), 1);
}

static void an_imported_winner_must_keep_the_limits(void **state) {
    kiln_kernel *kernel = kernel_of(host_load(host_of(state), "inductor.py"), "multiple");
    for (int block = 4096; block <= 8192; block *= 2) {
        char json[512];
        snprintf(json, sizeof json,
                 "{\"format\": \"kiln tuning results\", \"version\": 1, \"kernel\": \"multiple\", "
                 "\"results\": "
                 "[{\"key\": \"\", \"family\": \"\", \"integers\": [], \"winner\": \"XBLOCK=%d, "
                 "num_warps=8\"}]}",
                 block);
        assert_ok(kiln_kernel_import_winners(kernel, json));
        kiln_resolution resolution =
            tuned_resolve(kernel, ARGS(kiln_buffer(NULL, KILN_F32, 0), kiln_int(8192)));
        assert_int_equal(tuned_value(resolution.config, "XBLOCK"), block == 4096 ? 4096 : 256);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CPU(each_decorator_gives_its_candidates),
        ON_CPU(each_grid_type_gives_its_grid),
        ON_GPU(a_large_kernel_tries_more_within_the_limits),
        ON_BOTH(descent_keeps_a_kernel_with_no_mask_in_bounds),
        ON_BOTH(a_winner_found_by_descent_is_stored_and_serves_other_sizes),
        ON_CPU(an_imported_winner_must_keep_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
