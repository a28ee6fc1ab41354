/* The modules that kernels import, and where each of their names comes from.
 *
 * Builtins are natives. Everything else is in the prelude, whose files are modules of their own so
 * that a kernel pays to parse only those that it uses. */
#include "codegen/triton/compiler.h"
#include "codegen/triton/prelude_files.h"

#include <string.h>

#define LANGUAGE "triton.language"
#define HELPERS "torch._inductor.runtime.triton_helpers"
#define PRELUDE "triton.language._prelude."

/* clang-format off */
#define LANGUAGE_FILES(X) /* a file of the prelude, and the names that it gives */                 \
    X("reduce", "sum max min argmax argmin xor_sum reduce_or cumsum cumprod _sum_combine "         \
                "_prod_combine _xor_combine _or_combine _elementwise_max _elementwise_min ")       \
    X("basic", "cdiv zeros zeros_like sigmoid softmax swizzle2d expect_zero PropagateNan "         \
               "TRITON_MAX_TENSOR_NUMEL CONSTEXPR_0 _log2 _is_power_of_two _builtin_min "          \
               "_builtin_max _DtypeStatics ")                                                      \
    X("shapes", "ravel squeeze unsqueeze interleave cat map_elementwise _axis _resized ")          \
    X("sort", "sort topk bitonic_merge flip _partner _has_bit ")                                   \
    X("random", "philox philox_impl randint randint4x rand rand4x randn randn4x "                  \
                "uint_to_uniform_float pair_uniform_to_normal N_ROUNDS_DEFAULT ")                  \
    X("dot", "dot_scaled _dot_tf32x3 _dot_bf16x3 _dot_bf16x6 ")                                    \
    X("memory", "atomic_load atomic_store atomic_poll _update_by_retrying "                        \
                "_descriptor_gather _descriptor_scatter ")                                         \
    X("aggregate", "_aggregate aggregate_replace ")                                                \
    X("decorators", "builtin extern must_use_result ")                                             \
    X("cuda", "_from_float8e4b15 _to_float8e4b15 ")

#define CUDA_FILES(X)                                                                              \
    X("cuda", "globaltimer smid gdc_wait gdc_launch_dependents convert_custom_float8_sm70 "        \
              "convert_custom_float8_sm80 ")

#define HELPER_FILES(X)                                                                            \
    X("inductor/elementwise", "set_driver_to_gpu set_driver_to_cpu constexpr_next_power_of_2 "     \
                              "if_mask is_floating promote_to_tensor div_floor_integer "           \
                              "remainder_integer minimum maximum exp device_assert_then "          \
                              "randint64 frexp ")                                                  \
    X("inductor/reduce", "prod any min2 max2 minimum_with_index maximum_with_index "               \
                         "min_with_index max_with_index select_one online_softmax_combine "        \
                         "online_softmax_reduce welford_reduce welford_combine welford ")          \
    X("inductor/search", "sort_with_index bucketize_binary_search ")                               \
    X("inductor/grid", "exclusive_scan_decoupled_lookback exclusive_scan_decoupled_lookback_64 "   \
                       "x_grid_barrier ")
/* clang-format on */

struct export {
    const char *module, *names;
};

#define AS_EXPORT(file, names) {PRELUDE file, names},
#define AS_NAMES(file, names) names

static struct py_value *exported(struct py *py, const struct export *exports, const char *name) {
    for (; exports->module; exports++)
        if (has_word(exports->names, name))
            return py_getattr(py, py_import(py, exports->module), name);
    return NULL;
}

static struct py_value *language_member(struct py *py, const char *name) {
    static const struct export exports[] = {LANGUAGE_FILES(AS_EXPORT){0}};
    return exported(py, exports, name);
}

static struct py_value *cuda_member(struct py *py, const char *name) {
    static const struct export exports[] = {CUDA_FILES(AS_EXPORT){0}};
    return exported(py, exports, name);
}

/* Every Inductor file imports `math` and `libdevice` from here: they must cost no parsing. */
static struct py_value *helper_member(struct py *py, const char *name) {
    static const struct export exports[] = {HELPER_FILES(AS_EXPORT){0}};
    if (strcmp(name, "math") == 0)
        return py_import(py, LANGUAGE ".math");
    if (strcmp(name, "libdevice") == 0)
        return py_import(py, LANGUAGE ".extra.libdevice");
    return exported(py, exports, name);
}

/* Triton's own files each hold a part of the language. Here each shows all of it. */
static struct py_value *same_as_language(struct py *py, const char *name) {
    return py_find_attr(py, py_import(py, LANGUAGE), name);
}

static struct py_value *same_as_cuda(struct py *py, const char *name) {
    return py_find_attr(py, py_import(py, LANGUAGE ".extra.cuda"), name);
}

static struct py_value *triton_member(struct py *py, const char *name) {
    if (strcmp(name, "aggregate") == 0)
        return language_member(py, "_aggregate");
    return strcmp(name, "must_use_result") == 0 ? language_member(py, name) : NULL;
}

static const struct py_module_def definitions[] = {
    {"triton", .member = triton_member, .members = "aggregate must_use_result"},
    {LANGUAGE, .functions = tl_memory_functions},
    {LANGUAGE, .functions = tl_shape_functions},
    {LANGUAGE, .functions = tl_arithmetic_functions},
    {LANGUAGE, .functions = tl_cast_functions},
    {LANGUAGE, .functions = tl_program_functions},
    {LANGUAGE, .functions = tl_math_functions},
    {LANGUAGE, .functions = tl_reduce_functions},
    {LANGUAGE, .functions = tl_loop_functions},
    {LANGUAGE, .functions = tl_dot_functions},
    {LANGUAGE, .functions = tl_box_functions},
    {LANGUAGE, .functions = tl_extern_functions},
    {LANGUAGE, .functions = tl_object_functions},
    {LANGUAGE, .member = tl_named_type, .members = tl_type_names},
    {LANGUAGE, .member = tl_named_class, .members = tl_class_names},
    {LANGUAGE, .member = language_member, .members = LANGUAGE_FILES(AS_NAMES)},
    {LANGUAGE ".core", .member = same_as_language},
    {LANGUAGE ".standard", .member = same_as_language},
    {LANGUAGE ".random", .member = same_as_language},
    {LANGUAGE ".math", .functions = tl_math_functions},
    {LANGUAGE ".extra.libdevice", .member = tl_libdevice_function, .members = tl_libdevice_names},
    {LANGUAGE ".extra.cuda", tl_cuda_functions, cuda_member, .members = CUDA_FILES(AS_NAMES)},
    {LANGUAGE ".extra.cuda.libdevice", .member = tl_libdevice_function,
     .members = tl_libdevice_names},
    {LANGUAGE ".extra.cuda.gdc", .member = same_as_cuda},
    {LANGUAGE ".extra.cuda.utils", .member = same_as_cuda},
    {HELPERS, .member = helper_member, .members = HELPER_FILES(AS_NAMES)},
};

void tl_install(struct py *py) {
    /* A file's own builtins hand Triton's compiler on to each function that they call. */
    py_ignore_keywords(py, "_semantic _generator _builder");
    for (int i = 0; i < COUNT_OF(definitions); i++)
        py_define_module(py, &definitions[i]);
    for (const struct embedded_file *file = prelude_files; file->path; file++) {
        if (starts_with(file->path, "host/")) /* world.c names those */
            continue;
        struct py_module_def *definition = NEW(py_arena(py), struct py_module_def);
        int stem = (int)(strlen(file->path) - strlen(".py"));
        definition->name = arena_format(py_arena(py), PRELUDE "%.*s", stem, file->path);
        definition->source = file->text;
        definition->is_stateless = true;
        py_define_module(py, definition);
    }
}
