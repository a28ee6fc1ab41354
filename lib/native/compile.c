/* A build of CUDA C++ or PTX: its key, its PTX, and the check of its arguments against parameters.
 */
#include "lib/native/native.h"

#include "base/thread.h"
#include "codegen/nvrtc/nvrtc.h"
#include "lib/arg.h"

#include <math.h>
#include <string.h>

const char *native_spell(struct arena *arena, const kiln_module *module, const char *name,
                         const kiln_arg *value) {
    struct text text = {.arena = arena};
    if (value->kind == KILN_ARG_NONE)
        return NULL;
    if (value->kind == KILN_ARG_BOOL && native_is_ptx(module))
        return value->as.i ? "1" : "0";
    if (value->kind == KILN_ARG_BOOL)
        return value->as.i ? "true" : "false";
    if (value->kind == KILN_ARG_STRING)
        return arena_string(arena, value->as.string);
    if (value->kind == KILN_ARG_DTYPE && cu_dtype_spelling(value->dtype))
        return cu_dtype_spelling(value->dtype);
    arg_describe(&text, value);
    if (value->kind != KILN_ARG_INT && value->kind != KILN_ARG_UINT &&
        (value->kind != KILN_ARG_FLOAT || !isfinite(value->as.f)))
        fail(KILN_ERROR_ARGUMENT, "'%s' is %s, which no macro or template argument can be", name,
             text_string(&text));
    return text_string(&text);
}

static const struct native_kernel *native_of(const struct build *build) {
    return build->call->kernel->source;
}

static unsigned code_of(const struct call *call, int slot) {
    return specialize_code(call->slots[slot], call->kernel->rules[slot]);
}

/* What the call's constants make of the source. */

struct instance {
    const char *kernel; /* with its template arguments */
    struct cu_macros macros;
};

static const char *template_argument(struct build *build,
                                     const struct cu_template_parameter *parameter) {
    const struct call *call = build->call;
    int slot = kernel_find_slot(call->kernel, parameter->name);
    if (slot >= 0)
        return native_spell(&build->arena, call->kernel->module, parameter->name,
                            call->slots[slot]);
    const kiln_arg *pointer = call->slots[parameter->deduced_from];
    if (!arg_is_memory(pointer) || !cu_dtype_spelling(pointer->dtype))
        fail(KILN_ERROR_ARGUMENT, "%s: '%s' cannot be deduced from argument '%s'",
             call->kernel->info.name, parameter->name,
             call->kernel->names[parameter->deduced_from]);
    return cu_dtype_spelling(pointer->dtype);
}

/* A default is spelled out only if a later argument needs it to be. */
static const char *instance_name(struct build *build) {
    const struct cu_entry *entry = native_of(build)->entry;
    if (!entry->template_parameters.count)
        return entry->name;
    struct text list = {.arena = &build->arena};
    struct cu_macros earlier = {0}; /* a default may name these */
    size_t needed = 0;
    for (int i = 0; i < entry->template_parameters.count; i++) {
        const struct cu_template_parameter *parameter = &entry->template_parameters.items[i];
        const char *given = template_argument(build, parameter);
        if (!given && !parameter->default_text)
            fail(KILN_ERROR_ARGUMENT, "%s: '%s' cannot be None", entry->name, parameter->name);
        const char *text =
            given ? given : cu_expand(&build->arena, parameter->default_text, earlier);
        text_format(&list, "%s%s", i ? ", " : "", text);
        PUSH(&build->arena, earlier.list,
             (struct cu_macro){parameter->name, parameter->is_type
                                                    ? text
                                                    : arena_format(&build->arena, "(%s)", text)});
        if (given)
            needed = list.length;
    }
    return arena_format(&build->arena, "%s<%.*s>", entry->name, (int)needed, list.bytes);
}

static void define(struct arena *arena, struct cu_macros *macros, struct cu_macro macro) {
    for (int i = 0; i < macros->list.count; i++) {
        if (strcmp(macros->list.items[i].name, macro.name) == 0) {
            macros->list.items[i] = macro;
            return;
        }
    }
    PUSH(arena, macros->list, macro);
}

static struct instance instance_of(struct build *build) {
    const kiln_kernel *kernel = build->call->kernel;
    const struct native_source *source = kernel->module->source;
    struct instance instance = {.kernel = instance_name(build)};
    for (int i = 0; i < source->macros.list.count; i++)
        define(&build->arena, &instance.macros, source->macros.list.items[i]);
    for (int i = 0; i < native_of(build)->macro_slots.count; i++) {
        int slot = native_of(build)->macro_slots.items[i];
        const char *name = kernel->names[slot];
        const char *text =
            native_spell(&build->arena, kernel->module, name, build->call->slots[slot]);
        if (text)
            define(&build->arena, &instance.macros, (struct cu_macro){name, text});
    }
    return instance;
}

/* ---- The key ----
 *
 * It holds each argument's type, so a binary in a cache has passed the check below. */

struct hashing {
    struct build *build;
    struct hasher *hasher;
};

static void hash_call(void *data) {
    const struct hashing *hashing = data;
    const struct call *call = hashing->build->call;
    struct hasher *hasher = hashing->hasher;
    struct instance instance = instance_of(hashing->build);
    hasher_add_int(hasher, call->kernel->parameter_count);
    hasher_add_string(hasher, instance.kernel);
    for (int i = 0; i < instance.macros.list.count; i++) {
        hasher_add_string(hasher, instance.macros.list.items[i].name);
        hasher_add_string(hasher, instance.macros.list.items[i].text);
    }
    for (int slot = 0; slot < native_of(hashing->build)->entry->parameters.count; slot++) {
        const kiln_arg *arg = call->slots[slot];
        hasher_add_int(hasher, code_of(call, slot));
        hasher_add_int(hasher, arg->kind == KILN_ARG_BYTES ? arg->count : -1);
    }
}

kiln_status native_hash(struct build *build, struct hasher *hasher) {
    return protect(hash_call, &(struct hashing){build, hasher});
}

/* ---- Arguments against parameters ---- */

static bool is_integer(kiln_dtype dtype) {
    return dtype >= KILN_BOOL && dtype <= KILN_U64;
}

/* An integer is passed in 64 bits, so it serves any parameter that is at least as wide. */
static bool takes_scalar(struct cu_type type, kiln_dtype dtype) {
    uint32_t size = kiln_dtype_size(dtype);
    bool wants_integer =
        type.form == CU_INTEGER || type.form == CU_BITS ||
        (type.form == CU_SCALAR && is_integer(type.dtype) && type.dtype != KILN_BOOL);
    if (wants_integer && is_integer(dtype))
        return size <= type.size;
    if (type.form == CU_SCALAR)
        return type.dtype == dtype;
    /* A plain char has no dtype, and PTX passes a __half as two bytes. */
    return size == type.size && (type.form == CU_BITS || (type.form == CU_RECORD && size <= 2));
}

static bool takes(struct cu_type type, const kiln_arg *arg, unsigned code) {
    enum form form = code & FORM_MASK;
    kiln_dtype dtype = code & ~FORM_MASK;
    bool holds_address = type.form == CU_POINTER ||
                         ((type.form == CU_INTEGER || type.form == CU_BITS) && type.size == 8);
    if (form == FORM_SCALAR)
        return takes_scalar(type, dtype);
    if (form == FORM_POINTER)
        return holds_address && (!type.dtype || type.dtype == dtype);
    return arg->kind == KILN_ARG_NONE ? holds_address : arg->count == type.size;
}

static const char *type_text(struct arena *arena, struct cu_type type) {
    if (type.form == CU_POINTER)
        return type.dtype ? arena_format(arena, "*%s", kiln_dtype_name(type.dtype)) : "a pointer";
    if (type.form == CU_SCALAR)
        return kiln_dtype_name(type.dtype);
    return arena_format(arena, type.form == CU_INTEGER ? "an integer of %u bytes" : "%u raw bytes",
                        type.size);
}

static const char *argument_text(struct arena *arena, const kiln_arg *arg, unsigned code) {
    if (arg->kind == KILN_ARG_NONE)
        return "None";
    if ((code & FORM_MASK) == FORM_CONSTANT)
        return arena_format(arena, "%lld raw bytes", (long long)arg->count);
    return arena_format(arena, "%s%s", (code & FORM_MASK) == FORM_POINTER ? "*" : "",
                        kiln_dtype_name(code & ~FORM_MASK));
}

/* Checks each argument, and notes what the kernel may do with it. */
static void match_arguments(struct build *build, struct cu_types types) {
    const struct call *call = build->call;
    int count = native_of(build)->entry->parameters.count;
    if (types.list.count != count)
        fail(KILN_ERROR_UNSUPPORTED, "%s:%u: %s has %d parameters, but macros make it show %d",
             call->kernel->info.path, call->kernel->info.line, call->kernel->info.name,
             types.list.count, count);
    uint8_t *access = NEW_ARRAY(&build->arena, uint8_t, call->kernel->parameter_count);
    for (int slot = 0; slot < count; slot++) {
        struct cu_type type = types.list.items[slot];
        const kiln_arg *arg = call->slots[slot];
        unsigned code = code_of(call, slot);
        if (!takes(type, arg, code)) {
            error_set(KILN_ERROR_ARGUMENT, "it must be %s, and is %s",
                      type_text(&build->arena, type), argument_text(&build->arena, arg, code));
            fail_with(call_blame(call, slot, KILN_ERROR_ARGUMENT));
        }
        uint8_t use = type.is_const ? KILN_READS : KILN_READS | KILN_WRITES;
        if (arg_is_memory(arg))
            access[slot] = use;
        else if (arg->kind == KILN_ARG_BYTES && type.form != CU_SCALAR && type.form != CU_RECORD &&
                 type.size == 8)
            build->binary.facts.untraced |= use;
        if (type.hides_pointers && arg->kind != KILN_ARG_NONE)
            build->binary.facts.untraced |= KILN_READS | KILN_WRITES;
    }
    build->binary.access = access;
}

/* ---- Compiling ---- */

static bool names_target(const char *option) {
    option += strspn(option, "-");
    return starts_with(option, "arch") || starts_with(option, "gpu-architecture");
}

static void choose_options(struct build *build, struct cu_macros macros, struct nvrtc_job *job) {
    struct arena *arena = &build->arena;
    const struct native_source *source = build->call->kernel->module->source;
    bool has_target = false;
    for (int i = 0; i < source->options.count; i++) {
        PUSH(arena, job->options, source->options.items[i]);
        has_target |= names_target(source->options.items[i]);
    }
    if (!has_target)
        PUSH(arena, job->options, arena_format(arena, "-arch=compute_%d", build->options.arch));
    for (int i = 0; i < macros.list.count; i++)
        PUSH(arena, job->options,
             arena_format(arena, "-D%s=%s", macros.list.items[i].name, macros.list.items[i].text));
    if (!build->options.fp_fusion)
        PUSH(arena, job->options, "--fmad=false");
    if (build->options.line_info)
        PUSH(arena, job->options, "--generate-line-info");
}

static void compile_cuda(struct build *build, struct instance instance) {
    const struct native_source *source = build->call->kernel->module->source;
    if (!source->nvrtc_path)
        fail(KILN_ERROR_NOT_FOUND,
             "%s needs NVRTC: install a CUDA toolkit, or pip's nvidia-cuda-nvrtc and "
             "nvidia-nvjitlink, or set KILN_NVRTC",
             instance.kernel);
    struct nvrtc_job job = {&build->arena, &source->unit, .kernel = instance.kernel};
    choose_options(build, instance.macros, &job);
    or_fail(nvrtc_compile(source->nvrtc_path, &job));
    match_arguments(build, job.types);
    build->binary.code = job.ptx;
    build->binary.symbol = job.symbol;
}

static void expand_ptx(struct build *build, struct instance instance) {
    const struct native_source *source = build->call->kernel->module->source;
    const struct cu_entry *entry = native_of(build)->entry;
    struct cu_types types = {0};
    for (int i = 0; i < entry->parameters.count; i++)
        PUSH(&build->arena, types.list, entry->parameters.items[i].type);
    match_arguments(build, types);
    build->binary.code =
        cu_expand(&build->arena, source->unit.files.items[0]->text, instance.macros);
    build->binary.symbol = entry->name;
}

static void translate(void *data) {
    struct build *build = data;
    const kiln_kernel *kernel = build->call->kernel;
    struct binary *binary = &build->binary;
    (native_is_ptx(kernel->module) ? expand_ptx : compile_cuda)(build, instance_of(build));
    if (build->options.max_registers)
        binary->code = cu_limit_registers(&build->arena, binary->code, binary->symbol,
                                          build->options.max_registers);
    binary->code_size = strlen(binary->code);
    binary->facts.record.arch_specific = cu_ptx_is_arch_specific(binary->code);
    memcpy(binary->facts.record.grid_limit, kernel->runtime->device->grid_limit,
           sizeof binary->facts.record.grid_limit);
}

kiln_status native_translate(struct build *build) {
    uint64_t start = clock_nanoseconds();
    kiln_status status = protect(translate, build);
    build->stage_times[KILN_STAGE_PTX] = clock_nanoseconds() - start;
    return status;
}
