/* Compiling without launching: to a loaded binary, or afresh to the text of one stage. */
#include "base/api.h"
#include "lib/build.h"
#include "lib/overlap.h"
#include "lib/tune/tuning.h"
#include "lib/variant.h"

#include <string.h>

static kiln_status get_binary(const struct call *call, const kiln_config *config, void *data) {
    const struct variant *variant;
    TRY(variant_get(call, config, 0, &variant));
    *(const kiln_binary **)data = &variant->info;
    return KILN_OK;
}

kiln_status kiln_kernel_compile(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                                const kiln_launch_options *options, const kiln_binary **binary) {
    REQUIRE(binary);
    *binary = NULL;
    REQUIRE(kernel);
    struct call call;
    void *room = alloca(call_room(kernel));
    TRY(call_bind(&call, room, kernel, NULL, args, count, options));
    return tuning_apply(&call, get_binary, binary);
}

struct emission {
    kiln_stage stage;
    kiln_writer write;
    void *user;
};

static kiln_status compile_and_write(struct build *build, const struct emission *emission) {
    if (emission->stage < KILN_STAGE_PTX)
        build->bundled = NULL;
    build->last_stage = emission->stage;
    build->wants_listings = emission->stage < KILN_STAGE_PTX;
    TRY(build_compile(build));
    if (emission->stage == KILN_STAGE_BINARY) {
        if (!build->binary.facts.assembled)
            return error_set(KILN_ERROR_NOT_FOUND, "there is no assembler: install nvJitLink");
        emission->write(emission->user, build->binary.code, build->binary.code_size);
        return KILN_OK;
    }
    const char *listing = build->listings[emission->stage];
    if (!listing)
        return error_set(KILN_ERROR_UNSUPPORTED, "a kernel for %s has no such stage",
                         build->binary.target);
    emission->write(emission->user, listing, strlen(listing));
    return KILN_OK;
}

static kiln_status emit_stage(const struct call *call, const kiln_config *config, void *data) {
    struct specialization checked;
    SPECIALIZE(&checked, call, config, 0);
    struct build build;
    kiln_status status = build_start(&build, call, config, overlap_variant(call, 0));
    if (status == KILN_OK)
        status = compile_and_write(&build, data);
    build_release(&build);
    return status;
}

kiln_status kiln_kernel_emit(kiln_kernel *kernel, const kiln_arg *args, uint32_t count,
                             const kiln_launch_options *options, kiln_stage stage,
                             kiln_writer write, void *user) {
    REQUIRE(kernel);
    REQUIRE(write);
    if ((unsigned)stage > KILN_STAGE_BINARY)
        return error_set(KILN_ERROR_ARGUMENT, "%d is no stage of a compile", (int)stage);
    struct call call;
    void *room = alloca(call_room(kernel));
    TRY(call_bind(&call, room, kernel, NULL, args, count, options));
    return tuning_apply(&call, emit_stage, &(struct emission){stage, write, user});
}
