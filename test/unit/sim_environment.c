/* The simulator's environment variables. cuInit reads them once, so each probe has a process. */
#include "test/unit/sim.h"

#include <sys/wait.h>
#include <unistd.h>

static int in_child(const char *variable, const char *value, int (*probe)(void)) {
    sim = dlsym(RTLD_DEFAULT, "sim_control");
    require_simulator();
    int ends[2], answer = -1;
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        setenv("KILN_SIM_QUIET", "1", 1);
        setenv(variable, value, 1);
        answer = (int)cuInit(0);
        answer = answer ? answer : probe();
        _exit(write(ends[1], &answer, sizeof answer) != sizeof answer);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &answer, sizeof answer), sizeof answer);
    close(ends[0]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    return answer;
}

static int device_count(void) {
    int count = -1;
    cuDeviceGetCount(&count);
    return count;
}

static int second_major_version(void) {
    enum {
        COMPUTE_CAPABILITY_MAJOR = 75
    };
    int major = -1;
    cuDeviceGetAttribute(&major, COMPUTE_CAPABILITY_MAJOR, 1);
    return major;
}

static void devices_are_chosen(void **state) {
    (void)state;
    assert_int_equal(in_child("KILN_SIM_DEVICES", "3", device_count), 3);
    assert_int_equal(in_child("KILN_SIM_DEVICES", "0", device_count), CUDA_ERROR_NO_DEVICE);
    assert_int_equal(in_child("KILN_SIM_CAPABILITY", "80", second_major_version), 8);
    assert_int_equal(in_child("KILN_SIM_CAPABILITY", "90,75", second_major_version), 7);
    assert_int_equal(in_child("KILN_SIM_CAPABILITY", "42", device_count),
                     CUDA_ERROR_INVALID_DEVICE);
}

static int load(const char *body) {
    CUmodule module;
    cuCtxCreate_v2(&context, 0, 0);
    return (int)cuModuleLoadData(&module, kernel_source((struct kernel){.body = body}));
}

static int load_sound(void) {
    return load("add.u32 %r0, %t, 1;");
}

static int load_mistyped(void) {
    return load("add.u32 %r0, %data, 1;");
}

static void assembler_has_the_last_word(void **state) {
    (void)state;
    assert_int_equal(in_child("KILN_SIM_ASSEMBLE", "0", load_mistyped), CUDA_SUCCESS);
    int status = in_child("KILN_SIM_ASSEMBLE", "1", load_sound);
    if (status == CUDA_ERROR_JIT_COMPILER_NOT_FOUND) {
        print_message("nvJitLink is not installed\n");
        skip();
    }
    assert_int_equal(status, CUDA_SUCCESS);
    assert_int_equal(in_child("KILN_SIM_ASSEMBLE", "1", load_mistyped), CUDA_ERROR_INVALID_PTX);
}

/* 2 * 3 + 0.5, with the factors in bf16. */
static int mixed_product(void) {
    open_context(NULL);
    try_kernel((struct kernel){
        .body = "mov.b16 %h0, 0x4000; mov.b16 %h1, 0x4040; fma.rn.f32.bf16 %r0, %h0, %h1, 0.5;",
        .target = "sm_100",
    });
    return (int)results[0];
}

static void newer_cards_mix_precisions(void **state) {
    (void)state;
    assert_int_equal(in_child("KILN_SIM_CAPABILITY", "100", mixed_product), 0x40d00000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(devices_are_chosen),
        cmocka_unit_test(newer_cards_mix_precisions),
        cmocka_unit_test(assembler_has_the_last_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
