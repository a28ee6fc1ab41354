/* The modules that Triton files import, other than triton.language. Most are Python, in
 * prelude/host; none is parsed until something uses it. */
#include "base/bits.h"
#include "codegen/triton/kernel.h"
#include "codegen/triton/language.h"
#include "codegen/triton/prelude_files.h"

#include <inttypes.h>
#include <string.h>

/* ---- triton.jit ---- */

static struct py_value *apply_jit(struct py *py, struct py_value **args) {
    return tl_jit_value(py, args[1], args[0]);
}

static const struct py_native jit_decorator = {"jit", "options, fn", apply_jit, NULL};

static void check_jit_options(struct py *py, const struct py_value *options) {
    static const char *const known[] = {"version",
                                        "repr",
                                        "launch_metadata",
                                        "do_not_specialize",
                                        "debug",
                                        "noinline",
                                        "do_not_specialize_on_alignment"};
    for (int i = 0; i < options->table.count; i++) {
        struct py_suggestion suggestion = {.wanted = options->table.entries[i].key->string};
        int k = 0;
        for (; k < COUNT_OF(known) && strcmp(known[k], suggestion.wanted) != 0; k++)
            py_suggest(&suggestion, known[k]);
        if (k == COUNT_OF(known))
            py_raise(py, "TypeError", "triton.jit has no option '%s'%s", suggestion.wanted,
                     py_suggestion_text(py, &suggestion));
    }
}

static struct py_value *call_jit(struct py *py, struct py_value **args) {
    check_jit_options(py, args[1]);
    if (py_is_absent(args[0]))
        return py_method(py, py_native(py, &jit_decorator), args[1]);
    return tl_jit_value(py, args[0], args[1]);
}

static struct py_value *call_constexpr_function(struct py *py, struct py_value **args) {
    return tl_constexpr_function(py, args[0]);
}

static const struct py_native triton_functions[] = {
    {"jit", "fn?, **options", call_jit, NULL},
    {"constexpr_function", "fn", call_constexpr_function, NULL},
    {0},
};

/* ---- Types whose objects are made in C, for isinstance ---- */

static bool is_of_named_type(struct py *py, struct py_value *self, struct py_value *value) {
    (void)py;
    const char *name = self->foreign.data;
    return name ? strcmp(py_type_name(value), name) == 0 : tl_as_jit(value) != NULL;
}

static void hash_named_type(struct py *py, struct py_value *self, struct hasher *hasher) {
    (void)py;
    hasher_add_string(hasher, self->foreign.data);
}

static const struct py_foreign_class named_type = {
    .name = "type", .has_instance = is_of_named_type, .hash = hash_named_type};

static struct py_value *find_named_type(struct py *py, const char *name) {
    (void)py;
    static struct py_value tensor = PY_STATIC_FOREIGN(&named_type, "Tensor");
    static struct py_value descriptor = PY_STATIC_FOREIGN(&named_type, "TensorDescriptor");
    static struct py_value jit_function = PY_STATIC_FOREIGN(&named_type, NULL);
    if (strcmp(name, "Tensor") == 0)
        return &tensor;
    if (strcmp(name, "TensorDescriptor") == 0)
        return &descriptor;
    return strcmp(name, "JITFunction") == 0 ? &jit_function : NULL;
}

/* ---- The modules ---- */

#define ALL_HINTS "from torch._inductor.runtime.hints import *\n"
#define ALL_DECORATORS "from torch._inductor.runtime.triton_heuristics import *\n"
#define NOT_AVAILABLE "def is_available(): return False\ndef device_count(): return 0\n"
#define UNCHANGED(names) "from torch import _unchanged\n" names " = _unchanged\n"

static const struct host_module {
    const char *name;
    const char *file;   /* in the prelude */
    const char *source; /* or the text itself, for a module of a line or two */
    const struct py_native *functions;
    const char *absent; /* what libraries probe for, and only another vendor's build has */
    bool is_whole;
} host_modules[] = {
    {"triton", .file = "host/triton.py", .functions = triton_functions},
    {"triton.backends.compiler",
     .source = "from triton.runtime.driver import GPUTarget\n" ALL_HINTS},
    {"triton.compiler.compiler", .source = ALL_HINTS},
    /* Forks of Triton add to these two packages, and libraries try to import what they add. */
    {"triton.experimental", .is_whole = true},
    {"triton.experimental.gluon", .source = ""},
    {"triton.language.extra", .is_whole = true},
    {"triton.language.extra.hip", .source = ""},
    {"triton.language.target_info", .file = "host/target_info.py"},
    {"triton.runtime", .source = "from triton.runtime.autotuner import *\n"
                                 "from triton.runtime.driver import driver\n"
                                 "from triton.runtime.jit import JITFunction, KernelInterface\n"},
    {"triton.runtime.autotuner", .file = "host/autotuner.py"},
    {"triton.runtime.driver", .file = "host/driver.py"},
    {"triton.runtime.jit", .file = "host/jit.py", .functions = triton_functions},
    {"triton.tools.tensor_descriptor", .source = "from triton._types import TensorDescriptor\n"},

    {"torch", .file = "host/torch.py", .absent = "hpu mlu musa npu"},
    {"torch._dynamo", .source = UNCHANGED("disable = allow_in_graph = assume_constant_result")},
    {"torch._dynamo.testing", .file = "host/testing.py"},
    {"torch.amp", .source = UNCHANGED("custom_fwd = custom_bwd")},
    {"torch.compiler",
     .source = UNCHANGED(
         "disable = allow_in_graph = assume_constant_result") "def is_compiling(): return False\n"},
    {"torch.cuda", .file = "host/cuda.py"},
    {"torch.cuda.amp", .source = UNCHANGED("custom_fwd = custom_bwd")},
    {"torch.mps", .source = NOT_AVAILABLE},
    {"torch.utils._triton", .file = "host/features.py"},
    {"torch.version",
     .source = "cuda = '13.0'\ngit_version = ''\ndebug = False\nhip = rocm = xpu = None\n",
     .is_whole = true},
    {"torch.xpu", .source = NOT_AVAILABLE},

    {"torch._inductor.runtime.hints", .file = "host/hints.py"},
    {"torch._inductor.runtime.triton_heuristics", .file = "host/inductor.py"},
    /* Where older files found the same things. */
    {"torch._inductor.ir", .source = ALL_HINTS},
    {"torch._inductor.triton_helpers",
     .source = "from torch._inductor.runtime.triton_helpers import *\n"},
    {"torch._inductor.triton_heuristics", .source = ALL_DECORATORS},
    {"torch._inductor.utils", .source = ALL_HINTS},
};

static const struct py_module_def types_module = {
    .name = "triton._types",
    .member = find_named_type,
    .members = "JITFunction Tensor TensorDescriptor",
};

static const char *prelude_text(const char *path) {
    const struct embedded_file *file = prelude_files;
    while (file->path && strcmp(file->path, path) != 0)
        file++;
    INVARIANT(file->path);
    return file->text;
}

static void define_module(struct py *py, struct py_module_def definition) {
    py_define_module(py, arena_copy(py_arena(py), &definition, 1, sizeof definition));
}

static const char *device_source(struct py *py, const struct tl_device *device) {
    const char *name = device->name ? device->name : "NVIDIA H100 80GB HBM3";
    return arena_format(py_arena(py),
                        "name = %s\ncapability = %d\nprocessors = %d\nshared_bytes = %" PRId64
                        "\nmemory_bytes = %" PRId64 "\nl2_bytes = %" PRId64 "\n",
                        py_repr(py, py_str(py, name)), device->capability ? device->capability : 90,
                        device->processors ? device->processors : 132,
                        device->shared_bytes ? device->shared_bytes : 227 << 10,
                        device->memory_bytes ? device->memory_bytes : INT64_C(80) << 30,
                        device->l2_bytes ? device->l2_bytes : 50 << 20);
}

void tl_install_world(struct py *py, const struct tl_device *device) {
    tl_install(py);
    py_define_module(py, &types_module);
    define_module(
        py, (struct py_module_def){.name = "triton._device", .source = device_source(py, device)});
    for (int i = 0; i < COUNT_OF(host_modules); i++) {
        const struct host_module *module = &host_modules[i];
        define_module(py, (struct py_module_def){
                              .name = module->name,
                              .functions = module->functions,
                              .source = module->file ? prelude_text(module->file) : module->source,
                              .partial = !module->is_whole,
                              .absent = module->absent,
                          });
    }
}
