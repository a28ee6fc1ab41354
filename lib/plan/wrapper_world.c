/* What Inductor's wrappers import: allocation, assertions, device guards, and async_compile, whose
 * Triton kernels each become a module of their own. */
#include "base/bits.h"
#include "base/heap.h"
#include "base/thread.h"
#include "lib/plan/tracer.h"

#include <string.h>

enum {
    /* A plan tunes many small kernels on its first run, so each gets less time than it would. */
    MEASURE_MS = 4
};

/* ---- Triton kernels ----
 *
 * They are the plan's, and last as long as its arena. */

struct embedded {
    kiln_runtime *runtime;
    const char *path, *name, *source; /* the last two last only as long as the tracer */
    kiln_module *module;
    kiln_kernel *kernel;
    kiln_status status;
    char *problem;
};

static void release_embedded(void *data) {
    struct embedded *embedded = data;
    kiln_module_destroy(embedded->module);
    heap_free(embedded->problem);
}

static kiln_status load_embedded(struct embedded *embedded) {
    kiln_module_options source = {sizeof source, .path = embedded->path,
                                  .source = embedded->source};
    kiln_tune_options tuning = {sizeof tuning, .measure_ms = MEASURE_MS};
    kiln_kernel_options options = {sizeof options, .tuning = &tuning};
    TRY(kiln_module_create(embedded->runtime, &source, &embedded->module));
    return kiln_kernel_register(embedded->module, embedded->name, &options, &embedded->kernel);
}

static void register_embedded(void *data, int index) {
    struct embedded *embedded = ((struct embedded **)data)[index];
    if (embedded->kernel || embedded->status != KILN_OK)
        return;
    embedded->status = load_embedded(embedded);
    if (embedded->status != KILN_OK)
        embedded->problem = heap_string(error_message());
}

static struct py_value *call_run(struct py *py, struct py_value **args) {
    struct embedded *embedded = args[0]->foreign.data;
    register_embedded(&embedded, 0);
    if (embedded->status != KILN_OK)
        fail_with(embedded->problem ? error_set(embedded->status, "%s", embedded->problem)
                                    : error_no_memory());
    trace_launch(py, embedded->kernel, args[1]->items, args[1]->count, NULL);
    return NULL;
}

static const struct py_foreign_class embedded_class = {
    .name = "CachingAutotuner",
    .methods = (const struct py_native[]){{"run", "self, *args, stream?", call_run, NULL}, {0}},
};

void wrapper_register(struct py *py, struct py_value *values) {
    struct embedded **all = NEW_ARRAY(py_arena(py), struct embedded *, values->count);
    int count = 0;
    for (int i = 0; i < values->count; i++) {
        struct embedded *embedded = py_foreign_data(values->items[i], &embedded_class);
        if (!embedded || embedded->status != KILN_OK)
            continue;
        bool is_new = true;
        for (int k = 0; k < count; k++)
            is_new &= all[k] != embedded;
        all[count] = embedded;
        count += is_new;
    }
    parallel_for(count, processor_count(), register_embedded, all);
}

/* With blank lines before it, the source's lines have the numbers that they have in the file. */
static const char *at_its_line(struct py *py, const char *source) {
    const struct py_node *call = py_current_frame(py)->node;
    size_t blank =
        call->kind == NODE_CALL && call->count > 1 ? (size_t)call->items[1]->line - 1 : 0;
    size_t length = strlen(source);
    char *text = arena_alloc(py_arena(py), blank + length + 1, 1);
    memset(text, '\n', blank);
    memcpy(text + blank, source, length + 1);
    return text;
}

static struct py_value *call_triton(struct py *py, struct py_value **args) {
    kiln_plan *plan = tracer_of(py)->plan;
    struct embedded *embedded = NEW(&plan->arena, struct embedded);
    bool on_host = args[3] && operator_device_is_host(py, args[3]);
    trace_check(py, plan_runtime(plan, plan->has_gpu && on_host, &embedded->runtime));
    embedded->path = plan->info.path;
    embedded->name = py_as_string(py, args[1]);
    embedded->source = at_its_line(py, py_as_string(py, args[2]));
    arena_defer(&plan->arena, release_embedded, embedded);
    return py_foreign(py, &embedded_class, embedded);
}

/* ---- AsyncCompile ---- */

/* Kernels that do the same work, among which PyTorch would choose by timing. The first is taken,
 * with the slices of the arguments that are its own. */
struct alternatives {
    struct py_value *kernel, *slices;
};

static struct py_value *call_first(struct py *py, struct py_value **args) {
    const struct alternatives *alternatives = args[0]->foreign.data;
    struct py_value *own = py_tuple(py, NULL, 0);
    for (int i = 0; i < alternatives->slices->count; i++)
        own =
            py_binary(py, PY_OP_ADD, own, py_getitem(py, args[1], alternatives->slices->items[i]));
    return py_call_with(py, py_getattr(py, alternatives->kernel, "run"), own->items, own->count);
}

static const struct py_foreign_class alternatives_class = {
    .name = "MultiKernelCall",
    .methods = (const struct py_native[]){{"run", "self, *args, stream?", call_first, NULL}, {0}},
};

static struct py_value *call_multi_kernel(struct py *py, struct py_value **args) {
    struct alternatives *alternatives = NEW(py_arena(py), struct alternatives);
    alternatives->kernel = py_getitem(py, args[2], py_int(py, 0));
    alternatives->slices = py_items(py, py_getitem(py, args[3], py_int(py, 0)));
    return py_foreign(py, &alternatives_class, alternatives);
}

static struct py_value *call_cpp(struct py *py, struct py_value **args) {
    return operator_cpp(py, args[1], py_as_string(py, args[2]));
}

static struct py_value *do_nothing(struct py *py, struct py_value **args) {
    (void)py;
    (void)args;
    return NULL;
}

static const struct py_foreign_class compiler_class = {
    .name = "AsyncCompile",
    .methods =
        (const struct py_native[]){
            {"triton", "self, kernel_name, source_code, device_str?", call_triton, NULL},
            {"cpp_pybinding", "self, argtypes, source_code", call_cpp, NULL},
            {"multi_kernel", "self, name, kernels, arg_index", call_multi_kernel, NULL},
            {"wait", "self, scope", do_nothing, NULL},
            {0},
        },
};

static struct py_value *new_compiler(struct py *py, struct py_value **args) {
    (void)args;
    return py_foreign(py, &compiler_class, tracer_of(py));
}

/* ---- Tensors and devices ---- */

static struct py_value *call_empty(struct py *py, struct py_value **args) {
    return tensor_allocate(py, args[0], args[1], tensor_dtype_named(py, args[2]),
                           *(const bool *)py_native_data(py));
}

static struct py_value *call_empty_strided(struct py *py, struct py_value **args) {
    kiln_dtype dtype = py_is_absent(args[2]) ? KILN_F32 : tensor_dtype_named(py, args[2]);
    bool on_host = py_is_absent(args[3]) || operator_device_is_host(py, args[3]);
    return tensor_allocate(py, args[0], args[1], dtype, on_host);
}

static struct py_value *call_reinterpret(struct py *py, struct py_value **args) {
    return tensor_reinterpret(py, args[0], args[1], args[2], args[3]);
}

static struct py_value *call_assert_layout(struct py *py, struct py_value **args) {
    tensor_assert_layout(py, args[0], args[1], args[2]);
    return NULL;
}

/* Each launch looks at its own addresses, so no tensor need be aligned. */
static struct py_value *keep_tensor(struct py *py, struct py_value **args) {
    (void)py;
    return args[0];
}

static struct py_value *empty_context(struct py *py, struct py_value **args) {
    (void)args;
    return py_call_with(py, py_import_member(py, "contextlib.nullcontext"), NULL, 0);
}

static struct py_value *select_device(struct py *py, struct py_value **args) {
    operator_device_is_host(py, args[0]);
    return empty_context(py, args);
}

static struct py_value *call_align(struct py *py, struct py_value **args) {
    enum {
        POOL_ALIGNMENT = 64
    };
    struct py_value *padded = py_binary(py, PY_OP_ADD, args[0], py_int(py, POOL_ALIGNMENT - 1));
    return py_binary(py, PY_OP_BIT_AND, padded, py_int(py, -POOL_ALIGNMENT));
}

static struct py_value *call_from_tensor(struct py *py, struct py_value **args) {
    int rank = tensor_view(py, args[1])->rank;
    struct py_value *block = py_items(py, args[2]);
    if (block->count != rank)
        py_raise(py, "ValueError", "a tensor of %d axes has a block of %d", rank, block->count);
    int64_t *block_shape = NEW_ARRAY(plan_arena(py), int64_t, rank);
    for (int i = 0; i < rank; i++)
        block_shape[i] = py_as_int64(py, block->items[i]);
    struct operand descriptor = trace_operand(py, args[1]);
    descriptor.block_shape = block_shape;
    return trace_wrap_operand(py, &descriptor);
}

static const struct py_foreign_class descriptor_type = {
    .name = "type",
    .methods =
        (const struct py_native[]){
            {"from_tensor", "self, tensor, block_shape", call_from_tensor, NULL}, {0}},
};

static struct py_value *find_descriptor_type(struct py *py, const char *name) {
    return strcmp(name, "TensorDescriptor") == 0 ? py_foreign(py, &descriptor_type, tracer_of(py))
                                                 : NULL;
}

static struct py_value *find_operators(struct py *py, const char *name) {
    if (strcmp(name, "ops") == 0)
        return operator_value(py, "");
    return strcmp(name, "extern_kernels") == 0 ? operator_value(py, "extern_kernels") : NULL;
}

static const bool on_host = true, on_gpu = false;

#define FUNCTIONS(...) .functions = ((const struct py_native[]){__VA_ARGS__, {0}})

static const struct py_module_def modules[] = {
    {"torch", .member = find_operators, .members = "ops", .partial = true,
     FUNCTIONS({"empty_strided", "size, stride, *, dtype?, device?, pin_memory?",
                call_empty_strided, NULL})},
    {"torch._C", .partial = true,
     FUNCTIONS({"_cuda_getCurrentRawStream", "device", select_device, NULL})},
    {"torch._C._dynamo.guards", .partial = true,
     FUNCTIONS({"_empty_strided_cpu", "size, stride, dtype", call_empty, &on_host},
               {"_empty_strided_cpu_pinned", "size, stride, dtype", call_empty, &on_host},
               {"_empty_strided_cuda", "size, stride, dtype", call_empty, &on_gpu},
               {"_reinterpret_tensor", "tensor, size, stride, offset?", call_reinterpret, NULL},
               {"assert_size_stride", "tensor, size, stride, name?", call_assert_layout, NULL},
               {"assert_alignment", "tensor, alignment, name?", do_nothing, NULL},
               {"copy_if_misaligned", "tensor", keep_tensor, NULL},
               {"copy_misaligned", "tensor", keep_tensor, NULL})},
    {"torch._inductor.async_compile", .partial = true,
     FUNCTIONS({"AsyncCompile", "", new_compiler, NULL})},
    {"torch._inductor.codegen.memory_planning", .partial = true,
     FUNCTIONS({"_align", "nbytes", call_align, NULL})},
    {"torch._inductor.select_algorithm", .member = find_operators, .members = "extern_kernels",
     .partial = true},
    /* A plan waits for the GPU wherever the host reads its memory, so it need not be told to. */
    {"torch.cuda", .partial = true,
     FUNCTIONS({"_DeviceGuard", "device", select_device, NULL},
               {"set_device", "device", select_device, NULL},
               {"synchronize", "device?", do_nothing, NULL})},
    {"triton.tools.tensor_descriptor", .member = find_descriptor_type,
     .members = "TensorDescriptor"},
    /* Marks for PyTorch's profilers. Kiln's subscribers see each step instead. */
    {"torch.cuda.nvtx", .partial = true,
     FUNCTIONS({"_device_range_start", "message", do_nothing, NULL},
               {"_device_range_end", "range", do_nothing, NULL})},
    {"torch.profiler", .partial = true,
     FUNCTIONS({"record_function", "name", empty_context, NULL})},
};

void wrapper_install(struct py *py) {
    for (int i = 0; i < COUNT_OF(modules); i++)
        py_define_module(py, &modules[i]);
}
