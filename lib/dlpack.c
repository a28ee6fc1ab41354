/* Tensors to and from DLPack. Its two structs have kept their layout in every version, so they are
 * declared here, and neither Kiln nor its hosts need its header. */
#include "base/api.h"
#include "base/bits.h"
#include "base/heap.h"
#include "lib/arg.h"
#include "lib/runtime.h"

enum dl_device {
    DL_CPU = 1,
    DL_CUDA = 2,
    DL_CUDA_HOST = 3, /* pinned */
    DL_CUDA_MANAGED = 13
};

enum dl_code {
    DL_INT = 0,
    DL_UINT = 1,
    DL_FLOAT = 2,
    DL_BFLOAT = 4,
    DL_BOOL = 6,
    DL_FLOAT8_E4M3FN = 10,
    DL_FLOAT8_E5M2 = 12
};

struct dl_tensor {
    void *data;
    int32_t device, ordinal;
    int32_t rank;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
};

struct dl_managed_tensor {
    struct dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_managed_tensor *self);
};

static const struct dl_type {
    kiln_dtype dtype;
    enum dl_code code;
} types[] = {
    {KILN_BOOL, DL_BOOL},
    {KILN_I8, DL_INT},
    {KILN_I16, DL_INT},
    {KILN_I32, DL_INT},
    {KILN_I64, DL_INT},
    {KILN_U8, DL_UINT},
    {KILN_U16, DL_UINT},
    {KILN_U32, DL_UINT},
    {KILN_U64, DL_UINT},
    {KILN_F8E4M3, DL_FLOAT8_E4M3FN},
    {KILN_F8E5M2, DL_FLOAT8_E5M2},
    {KILN_F16, DL_FLOAT},
    {KILN_BF16, DL_BFLOAT},
    {KILN_F32, DL_FLOAT},
    {KILN_F64, DL_FLOAT},
};

/* ---- From DLPack ---- */

static kiln_status read_type(const struct dl_tensor *from, kiln_arg *tensor) {
    for (const struct dl_type *type = types; type < types + COUNT_OF(types); type++) {
        if (type->code == from->code && 8 * kiln_dtype_size(type->dtype) == from->bits &&
            from->lanes == 1) {
            tensor->dtype = type->dtype;
            return KILN_OK;
        }
    }
    return error_set(KILN_ERROR_UNSUPPORTED,
                     "Kiln has no type for DLPack's code %d with %d bits and %d lanes", from->code,
                     from->bits, from->lanes);
}

static kiln_status read_device(const struct dl_tensor *from, kiln_arg *tensor) {
    switch (from->device) {
    case DL_CPU:
    case DL_CUDA_HOST:
        tensor->device = KILN_ON_HOST;
        return KILN_OK;
    case DL_CUDA:
        if (from->ordinal < 0 || from->ordinal == INT32_MAX)
            return error_set(KILN_ERROR_ARGUMENT, "no GPU has the ordinal %d", from->ordinal);
        tensor->device = KILN_ON_GPU(from->ordinal);
        return KILN_OK;
    case DL_CUDA_MANAGED: /* Every device can reach it. */
        tensor->device = KILN_ON_RUNTIME;
        return KILN_OK;
    default:
        return error_set(KILN_ERROR_UNSUPPORTED,
                         "DLPack's device type %d is neither the CPU nor CUDA", from->device);
    }
}

kiln_status kiln_from_dlpack(const void *dl_tensor, kiln_arg *tensor) {
    REQUIRE(tensor);
    *tensor = kiln_default();
    REQUIRE(dl_tensor);
    const struct dl_tensor *from = dl_tensor;
    if (from->rank < 0 || from->rank > UINT8_MAX)
        return error_set(KILN_ERROR_ARGUMENT, "a tensor cannot have %d axes", from->rank);

    kiln_arg made = kiln_tensor(from->data, 0, from->rank, from->shape, from->strides);
    made.as.u += from->byte_offset;
    TRY(read_type(from, &made));
    TRY(read_device(from, &made));
    TRY(arg_check(&made));
    *tensor = made;
    return KILN_OK;
}

/* ---- To DLPack ---- */

struct loan {
    struct dl_managed_tensor managed;
    void (*release)(void *user);
    void *user;
    int64_t layout[]; /* the shape, and then the strides */
};

static void end_loan(struct dl_managed_tensor *managed) {
    struct loan *loan = managed->context;
    if (loan->release)
        loan->release(loan->user);
    heap_free(loan);
}

static kiln_status write_type(const kiln_arg *tensor, struct dl_tensor *to) {
    for (const struct dl_type *type = types; type < types + COUNT_OF(types); type++) {
        if (type->dtype == tensor->dtype) {
            to->code = type->code;
            to->bits = (uint8_t)(8 * kiln_dtype_size(type->dtype));
            to->lanes = 1;
            return KILN_OK;
        }
    }
    return error_set(KILN_ERROR_UNSUPPORTED, "DLPack has no type for %s",
                     kiln_dtype_name(tensor->dtype));
}

static void write_device(const struct device *device, const kiln_arg *tensor,
                         struct dl_tensor *to) {
    int32_t place = tensor->device;
    if (place == KILN_ON_RUNTIME)
        place = device->kind == KILN_DEVICE_CPU ? KILN_ON_HOST : KILN_ON_GPU(device->ordinal);
    to->device = place > 0 ? DL_CUDA : DL_CPU;
    to->ordinal = place > 0 ? place - KILN_ON_GPU(0) : 0;
}

kiln_status kiln_to_dlpack(const kiln_runtime *runtime, const kiln_arg *tensor,
                           void (*release)(void *user), void *user, void **managed_tensor) {
    REQUIRE(managed_tensor);
    *managed_tensor = NULL;
    REQUIRE(runtime);
    REQUIRE(tensor);
    TRY(arg_check(tensor));
    if (!arg_is_memory(tensor))
        return error_set(KILN_ERROR_ARGUMENT, "%s is not a tensor", arg_kind_name(tensor));

    struct dl_tensor to = {.data = tensor->as.data, .rank = arg_rank(tensor)};
    TRY(write_type(tensor, &to));
    write_device(runtime->device, tensor, &to);
    struct loan *loan = heap_alloc(1, sizeof *loan + 2 * to.rank * sizeof(int64_t));
    if (!loan)
        return KILN_ERROR_MEMORY;
    to.shape = loan->layout;
    to.strides = loan->layout + to.rank;
    for (int axis = 0; axis < to.rank; axis++) {
        to.shape[axis] = arg_size(tensor, axis);
        to.strides[axis] = arg_stride(tensor, axis);
    }
    loan->managed = (struct dl_managed_tensor){to, loan, end_loan};
    loan->release = release;
    loan->user = user;
    *managed_tensor = &loan->managed;
    return KILN_OK;
}
