/* A host that is not linked with Kiln: it needs one dlopen and one dlsym.
 *
 *     cc dlopen_host.c $(pkg-config --cflags kiln) -o host && ./host /path/to/libkiln.so.1 */
#include <kiln.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const char source[] = "import triton\n"
                             "import triton.language as tl\n"
                             "\n"
                             "@triton.jit\n"
                             "def double(x, n, BLOCK: tl.constexpr = 64):\n"
                             "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n"
                             "    tl.store(x + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)\n";

static const kiln_api *kiln;

static void die(const char *message) {
    fprintf(stderr, "dlopen_host: %s\n", message);
    exit(EXIT_FAILURE);
}

static void must(kiln_status status) {
    if (status != KILN_OK)
        die(kiln->last_error());
}

int main(int argc, char **argv) {
    void *library = dlopen(argc > 1 ? argv[1] : "libkiln.so.1", RTLD_NOW | RTLD_LOCAL);
    const kiln_api *(*get_api)(uint32_t) = library ? dlsym(library, "kiln_get_api") : NULL;
    if (!get_api)
        die(dlerror());
    kiln = get_api(KILN_API_VERSION);
    if (!kiln)
        die("this libkiln is older than the header");

    kiln_runtime *runtime;
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_module_options file = {.size = sizeof file, .path = "double.py", .source = source};
    kiln_kernel_options options = {.size = sizeof options, .grid = "cdiv(n, BLOCK)"};
    must(kiln->runtime_create(NULL, &runtime));
    must(kiln->module_create(runtime, &file, &module));
    must(kiln->kernel_register(module, "double", &options, &kernel));

    int32_t numbers[] = {1, 2, 3};
    void *x;
    must(kiln->allocate(runtime, sizeof numbers, &x));
    must(kiln->copy(runtime, NULL, x, numbers, sizeof numbers));
    must(kiln->launch(kernel, NULL, (kiln_arg[]){kiln_buffer(x, KILN_I32, 3), kiln_int(3)}, 2));
    must(kiln->copy(runtime, NULL, numbers, x, sizeof numbers));
    printf("%s doubled 1 2 3 to %d %d %d\n", kiln->runtime_describe(runtime)->name, numbers[0],
           numbers[1], numbers[2]);

    kiln->free(runtime, x);
    kiln->runtime_destroy(runtime);
    return numbers[0] == 2 && numbers[1] == 4 && numbers[2] == 6 ? EXIT_SUCCESS : EXIT_FAILURE;
}
