/* Input past each limit of docs/limits.md is refused by name, within 2 seconds and 2 GB.
 *
 * Each input gets a process of its own. The seconds are the processor's, so that a busy machine
 * does not fail the test. */
#include "test/support/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(KILN_COVERAGE)
#define IS_MEASURED false
#else
#define IS_MEASURED true
#endif

enum {
    MOST_MILLISECONDS = 2000,
    MOST_BYTES = 2000 * 1000 * 1000
};

/* A source that defines the kernel k(x, n): `head`, `count` times `repeated`, and `tail`. In
 * `repeated`, '#' stands for the number of the repeat, and '>' for that many spaces. */
struct excess {
    const char *name;
    const char *words; /* of the refusal */
    const char *head, *repeated;
    int count;
    const char *tail;
    const char *space;
    bool for_gpu;
};

#define KERNEL "@triton.jit\ndef k(x, n):\n"
#define USING(value) "V = tl.constexpr(" value ")\n" KERNEL "    tl.store(x, V)\n"
#define FOREVER(start, step) \
    "def f():\n    " start "\n    while True:\n        " step "\n" USING("f()")
#define UNROLLED(size, trips, step)                                   \
    KERNEL "    i = tl.arange(0, " size ")\n    v = tl.load(x + i)\n" \
           "    for j in tl.static_range(" trips "):\n        " step "\n    tl.store(x + i, v)\n"
#define TUNED(configs)                                                                        \
    "@triton.autotune(" configs ", key=[])\n@triton.jit\ndef k(x, n, B: tl.constexpr):\n    " \
    "pass\n"
#define HOOKED(step)                                         \
    "def hook(a):\n    for i in range(2000):\n        " step \
    "\n" TUNED("[triton.Config({'B': 1}, pre_hook=hook)]")

static const struct excess excesses[] = {
    {"source size", "file size", .head = "", "                \n", 1 << 20},
    {"tokens in lines", "tokens in one source", .head = "", "a=1\n", 4000000},
    {"tokens in a list", "tokens in one source", .head = "a = [", "1,", 8000000, "]\n"},
    {"a chain of operators", "depth of a syntax tree", .head = "a = 1", "+1", 500000, "\n"},
    {"a chain of signs", "depth of a syntax tree", .head = "a = ", "-", 500000, "1\n"},
    {"brackets", "brackets", .head = "a = ", "(", 500000},
    {"indentation", "levels of indentation", .head = "", ">if 1:\n", 1000},
    {"decorators", "decorators", .head = "", "@triton.heuristics({})\n", 1000, KERNEL "    pass\n"},

    {"steps", "evaluation steps", .head = FOREVER("pass", "pass")},
    {"steps in searches", "evaluation steps", .head = FOREVER("a = 'a' * 50000000", "'b' in a")},
    {"steps in moves", "evaluation steps",
     .head = FOREVER("a = [0] * 5000000", "a.insert(0, a.pop(0))")},
    {"steps in floats", "evaluation steps", .head = FOREVER("pass", "repr(1 / 3)")},
    {"steps in digits", "evaluation steps", .head = FOREVER("pass", "'%.60000f' % 1e300")},
    {"steps in exceptions", "evaluation steps",
     .head = FOREVER("pass", "try: 1 / 0\n        except Exception: pass")},
    {"steps in a repr", "evaluation steps", .head = "a = 1\n", "a = (a, a)\n", 100,
     USING("repr(a)")},
    {"steps in escapes", "evaluation steps", .head = FOREVER("a = '\\1' * 100000", "repr(a)")},
    {"steps in a hash", "evaluation steps", .head = "a = 1\n", "a = (a, a)\n", 100, USING("a")},
    {"long strings in a hash", "evaluation steps", .head = USING("('a' * 10 ** 8,) * 10 ** 5")},
    {"long names in a hash", "evaluation steps", .head = "import a", "aaaaaaaaaa", 1000000,
     " as a\n" USING("(a,) * 10 ** 6")},
    {"long literals in a hash", "evaluation steps", .head = "def make():\n    return lambda: '",
     "aaaaaaaaaa", 1000000, "'\n" USING("[make() for i in range(10 ** 5)]")},
    {"many names in a hash", "evaluation steps", .head = "def make():\n    return lambda a: [",
     "a,", 500000, "]\n" USING("[make() for i in range(10 ** 5)]")},
    {"chains in a hash", "evaluation steps", .head = "def make():\n    return lambda: f()", ".a",
     3900, "\n" USING("[make() for i in range(10 ** 5)]")},
    {"failures in a hash", "evaluation steps",
     .head = "bad = 1 / 0\ndef make():\n    return lambda: [", "bad.a#,", 1000,
     "]\n" USING("[make() for i in range(10 ** 5)]")},
    {"memory", "the evaluator's memory", .head = FOREVER("a = 'a'", "a += a")},
    {"call depth", "call depth", .head = "def f():\n    return f()\n" USING("f()")},
    {"nesting", "evaluation nesting", .head = "a = 0\n", "a = a + 1\n", 20000, USING("a")},
    {"import depth", "import depth", .head = "from link0 import X\n" USING("X")},
    {"import depth by stars", "import depth", .head = "from link0 import *\n" USING("Y")},
    {"bits of an int", "bits of an int", .head = USING("10 ** 10 ** 10")},
    {"width of a format", "a format's width", .head = USING("f'{1:99999999}'")},

    {"parameters", "limit on parameters", .head = "@triton.jit\ndef k(", "a#, ", 100000,
     "):\n    pass\n"},
    {"elements of a tile", "TRITON_MAX_TENSOR_NUMEL",
     .head = KERNEL "    tl.zeros((2048, 1024), tl.int8)\n"},
    {"axes of a tile", "IR_MAX_RANK", .head = KERNEL "    tl.zeros((1,) * 23, tl.int8)\n"},
    {"axes of a block pointer", "IR_MAX_BOX_RANK",
     .head = KERNEL "    s: tl.constexpr = (1,) * 9\n"
                    "    tl.make_block_ptr(x, s, s, s, s, (8, 7, 6, 5, 4, 3, 2, 1, 0))\n"},
    {"early returns", "TL_MAX_EARLY_RETURNS", .head = KERNEL, "    if n == #:\n        return\n",
     5000},
    {"nested pointers", "TL_MAX_POINTER_DEPTH", .head = "t = tl.int8\n", "t = tl.pointer_type(t)\n",
     300, USING("t")},
    {"an unrolled loop", "unrolled length", .head = UNROLLED("128", "10 ** 9", "v = v * v + 1")},
    {"many ops", "unrolled length", .head = UNROLLED("128", "200000", "v = v * v + 1")},
    {"unrolled branches", "unrolled length", .head = UNROLLED("128", "200000", "if n > j: v += 1")},
    {"large tiles times many ops", "unrolled code",
     .head = UNROLLED("2 ** 19", "5000", "v = v * v + 1"), .for_gpu = true},
    {"large tiles times long functions", "unrolled code",
     .head = UNROLLED("2 ** 17", "16", "v = tl.sin(v)"), .for_gpu = true},

    {"configs", "CATALOG_MAX_CONFIGS", .head = TUNED("[triton.Config({'B': 1})] * 70000")},
    {"configs in a space", "CATALOG_MAX_CONFIGS",
     .head = "@triton.jit\ndef k(x, n, B: tl.constexpr):\n    pass\n", .space = "B=range(70000)"},
    {"points in a space", "CATALOG_MAX_POINTS", .head = KERNEL "    pass\n",
     .space = "num_stages=range(1, 2000), maxnreg=range(2000)"},
    {"heuristics", "TUNING_MAX_HEURISTICS",
     .head = "@triton.heuristics({f'a{i}': len for i in range(300)})\n@triton.jit\ndef k(", "a#, ",
     300, "):\n    pass\n"},
    {"a hook's actions", "SCRIPT_MAX_ACTIONS", .head = HOOKED("a['x'].zero_()")},
    {"a hook's clones", "SCRIPT_MAX_CLONES", .head = HOOKED("a['x'].clone()")},
};

static void write_repeat(FILE *file, const char *pattern, int number) {
    for (; *pattern; pattern++) {
        if (*pattern == '#')
            fprintf(file, "%d", number);
        else if (*pattern == '>')
            fprintf(file, "%*s", number, "");
        else
            putc_unlocked(*pattern, file);
    }
}

static const char *write_source(struct host *host, const struct excess *excess) {
    const char *path = host_write_file(host, "k.py", "import triton, triton.language as tl\n");
    FILE *file = fopen(path, "a");
    fputs(excess->head, file);
    for (int i = 0; i < excess->count; i++)
        write_repeat(file, excess->repeated, i);
    fputs(excess->tail ? excess->tail : "", file);
    assert_int_equal(fclose(file), 0);
    return path;
}

static void write_chain_of_imports(struct host *host) {
    for (int i = 0; i < 300; i++) {
        char name[32], text[64];
        snprintf(name, sizeof name, "link%d.py", i);
        snprintf(text, sizeof text, "from link%d import *\nfrom link%d import X\n", i + 1, i + 1);
        host_write_file(host, name, text);
    }
}

static kiln_status use(kiln_runtime *runtime, const char *path, const struct excess *excess) {
    static float numbers[4];
    kiln_tune_options tuning = {.size = sizeof tuning, .space = excess->space};
    kiln_kernel_options options = {.size = sizeof options, .grid = "1", .tuning = &tuning};
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_status status = kiln_module_load(runtime, path, &module);
    if (status == KILN_OK)
        status = kiln_kernel_register(module, "k", &options, &kernel);
    if (status == KILN_OK)
        status = kiln_launch(kernel, NULL, ARGS(kiln_buffer(numbers, KILN_F32, 4), kiln_int(4)));
    return status;
}

_Noreturn static void be_child(const char *path, const struct excess *excess) {
    if (IS_MEASURED) {
        setrlimit(RLIMIT_AS, &(struct rlimit){MOST_BYTES, MOST_BYTES});
        setrlimit(RLIMIT_CPU, &(struct rlimit){10, 10});
    }
    kiln_runtime_options options = {.size = sizeof options,
                                    .flags = KILN_NO_DISK_CACHE,
                                    .device = excess->for_gpu ? KILN_DEVICE_NONE : KILN_DEVICE_CPU,
                                    .target = excess->for_gpu ? "sm_90" : NULL};
    kiln_runtime *runtime;
    kiln_status status = kiln_runtime_create(&options, &runtime);
    if (status == KILN_OK)
        status = use(runtime, path, excess);
    bool refused = status == KILN_ERROR_LIMIT && strstr(kiln_last_error(), excess->words);
    if (!refused)
        fprintf(stderr, "%s: %.300s\n", kiln_status_name(status), kiln_last_error());
    kiln_runtime_destroy(runtime);
    exit(!refused);
}

static long milliseconds(struct timeval time) {
    return 1000 * time.tv_sec + time.tv_usec / 1000;
}

static void is_refused(void **state) {
    const struct excess *excess = *state;
    void *host;
    host_on_cpu(&host);
    if (strstr(excess->head, "link0"))
        write_chain_of_imports(host);
    const char *path = write_source(host, excess);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        be_child(path, excess);
    int status;
    struct rusage usage;
    assert_int_equal(wait4(child, &status, 0, &usage), child);
    host_tear_down(&host);
    assert_int_equal(status, 0);
    long spent = milliseconds(usage.ru_utime) + milliseconds(usage.ru_stime);
    print_message("%ld ms, %ld MiB\n", spent, usage.ru_maxrss >> 10);
    assert_true(!IS_MEASURED || spent <= MOST_MILLISECONDS);
}

int main(void) {
    struct CMUnitTest tests[LENGTH(excesses)];
    for (uint32_t i = 0; i < LENGTH(excesses); i++)
        tests[i] = (struct CMUnitTest){excesses[i].name, is_refused,
                                       .initial_state = (void *)&excesses[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
