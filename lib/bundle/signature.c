/* A signature says all that selects one of a module's binaries, in words that never change:
 *
 *     add(*fp32:16, *fp32:16, i32, 1024) warps=4 stages=3 general */
#include "lib/bundle/bundle.h"

#include "lib/arg.h"
#include "lib/python.h"

#include <inttypes.h>

static void add_descriptor(struct text *out, const kiln_arg *arg) {
    text_format(out, "descriptor<%s", kiln_dtype_name(arg->dtype));
    for (int axis = 0; axis < arg->rank; axis++)
        text_format(out, " %" PRId64, arg->block_shape[axis]);
    text_add(out, arg->flags & KILN_PAD_NAN ? " nan>" : ">");
}

static void add_argument(struct text *out, const kiln_arg *arg, struct rule rule) {
    unsigned code = specialize_code(arg, rule);
    enum form form = code & FORM_MASK;
    if (specialize_is_record(arg, rule)) {
        text_format(out, "bytes<%" PRId64 ">", arg->count);
    } else if (arg->kind == KILN_ARG_OBJECT) {
        text_format(out, "object<%s>", arg->as.string);
    } else if (form == FORM_CONSTANT) {
        text_add(out, arg->kind == KILN_ARG_FUNCTION ? "@" : "");
        arg_describe(out, arg);
    } else if (form == FORM_ONE) {
        text_add(out, "1");
    } else if (form == FORM_DESCRIPTOR) {
        add_descriptor(out, arg);
    } else if (form == FORM_TUPLE) {
        text_add(out, "(");
        for (int64_t i = 0; i < arg->count; i++) {
            text_add(out, i ? ", " : "");
            add_argument(out, &arg->as.items[i], rule);
        }
        text_add(out, ")");
    } else {
        text_format(out, "%s%s%s", form == FORM_POINTER || form == FORM_POINTER_16 ? "*" : "",
                    kiln_dtype_name(code & ~FORM_MASK),
                    form == FORM_SCALAR_16 || form == FORM_POINTER_16 ? ":16" : "");
    }
}

static void add_options(struct text *out, const struct build *build) {
    const struct backend_options *options = &build->options;
    if (!build->call->kernel->options.is_native)
        text_format(out, " warps=%d stages=%d", options->num_warps, options->num_stages);
    if (options->max_registers)
        text_format(out, " maxnreg=%d", options->max_registers);
    text_add(out, options->fp_fusion ? "" : " unfused");
    text_add(out, build->debug ? " debug" : "");
    text_add(out, options->general ? " general" : "");
}

static bool can_be_named(const kiln_arg *arg) {
    for (int64_t i = 0; arg->kind == KILN_ARG_TUPLE && i < arg->count; i++)
        if (!can_be_named(&arg->as.items[i]))
            return false;
    return arg->kind != KILN_ARG_OBJECT || !arg_is_unnamed(arg);
}

static void look_up(void *data) {
    struct build *build = data;
    const kiln_kernel *kernel = build->call->kernel;
    const struct rule *rules = specialize_rules(kernel, build->which);
    struct text text = {.arena = &build->arena};
    text_format(&text, "%s(", kernel->info.name);
    for (int slot = 0; slot < kernel->parameter_count; slot++) {
        text_add(&text, slot ? ", " : "");
        /* Which macros a native kernel has depends on how it was registered. */
        if (kernel->options.is_native && rules[slot].kind == RULE_CONSTEXPR)
            text_format(&text, "%s=", kernel->names[slot]);
        add_argument(&text, build->call->slots[slot], rules[slot]);
    }
    text_add(&text, ")");
    add_options(&text, build);
    build->signature = text.bytes;
    if (kernel->module->packed)
        build->bundled = map_get_string(&kernel->module->packed->usable, text.bytes);
}

kiln_status bundle_look_up(struct build *build) {
    build->signature = "";
    for (int slot = 0; slot < build->call->kernel->parameter_count; slot++)
        if (!can_be_named(build->call->slots[slot]))
            return KILN_OK;
    return protect(look_up, build);
}
