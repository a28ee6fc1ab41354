/* Tensor maps made on the host. */
#include "test/sim/machine/tensor.h"

#include "test/sim/driver/driver.h"

static const enum type element_types[] = {
    TYPE_U8,  TYPE_U16, TYPE_U32,  TYPE_S32, TYPE_U64, TYPE_S64, TYPE_F16,
    TYPE_F32, TYPE_F64, TYPE_BF16, TYPE_F32, TYPE_F32, TYPE_F32,
};

CUresult cuTensorMapEncodeTiled(void *out, int type, uint32_t rank, void *address,
                                const uint64_t *extents, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps, int interleave,
                                int swizzle, int promotion, int fill) {
    ENTER(NEEDS_CONTEXT);
    if (current_context()->device->model->capability < 90)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90");
    REQUIRE(out && (uintptr_t)out % TENSOR_MAP_ALIGNMENT == 0);
    REQUIRE(rank >= 1 && rank <= MAX_RANK);
    REQUIRE(address && extents && strides && box && steps);
    REQUIRE((size_t)type < COUNT(element_types) && (unsigned)promotion <= 3);

    struct tensor_map map = {
        .address = (uintptr_t)address,
        .last_dimension = rank - 1,
        .element = element_types[type],
        .interleave = interleave,
        .swizzle = swizzle,
        .fills_nan = fill,
    };
    for (uint32_t i = 0; i < rank; i++) {
        REQUIRE(extents[i] <= UINT64_C(1) << 32);
        map.extents[i] = MIN(extents[i], UINT32_MAX);
        map.box[i] = box[i];
        map.steps[i] = steps[i];
        if (i > 0)
            map.strides[i - 1] = strides[i - 1];
    }
    if (tensor_map_problem(&map))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s", tensor_map_problem(&map));
    memcpy(memset(out, 0, TENSOR_MAP_BYTES), &map, sizeof map);
    return CUDA_SUCCESS;
}
