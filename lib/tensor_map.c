#include "lib/tensor_map.h"

#include "base/bits.h"
#include "base/memo.h"

#include <string.h>

enum {
    REQUEST_WORDS = sizeof(struct tensor_map_request) / sizeof(uint64_t),
    REMEMBERED_MAPS = 32
};

/* A map depends on nothing but its request and its context. Each thread remembers the last few
 * that it made, so that a warm launch neither calls the driver for them nor shares a cache line. */
static _Thread_local struct remembered {
    void *context;
    uint64_t request[REQUEST_WORDS];
    unsigned char map[sizeof(struct tensor_map)];
} remembered[REMEMBERED_MAPS];

/* A value that is not known exactly comes out as one that no map accepts. */
static uint64_t evaluate(const struct host_expression *code, const struct host_launch *launch) {
    struct interval value = host_code_run(code->steps, MIN(code->count, HOST_MAX_STEPS), launch);
    return value.least == value.most ? (uint64_t)value.least : UINT64_MAX;
}

/* The hardware's rules for what a launch decides. Asking the driver instead would cost a failed
 * call at every such launch. */
static bool is_encodable(const struct tensor_map_request *request) {
    bool good = request->base && request->base % 16 == 0;
    for (int axis = 0; axis < request->rank; axis++)
        good &= request->sizes[axis] >= 1 && request->sizes[axis] <= UINT64_C(1) << 32;
    for (int axis = 0; axis < request->rank - 1; axis++)
        good &= request->strides[axis] % 16 == 0 && request->strides[axis] < UINT64_C(1) << 40;
    return good;
}

bool tensor_map_make(struct device *device, const struct tensor_map_recipe *recipe,
                     const struct host_launch *launch, struct tensor_map *map) {
    if (!device->ops->encode_tensor_map || recipe->rank < 1 || recipe->rank > TENSOR_MAP_MAX_RANK)
        return false;
    struct tensor_map_request request = {
        .data_type = recipe->data_type,
        .swizzle = recipe->swizzle,
        .fill = recipe->fill,
        .rank = recipe->rank,
        .base = evaluate(&recipe->base, launch),
    };
    for (int axis = 0; axis < recipe->rank; axis++) {
        request.box[axis] = recipe->box[axis];
        request.sizes[axis] = evaluate(&recipe->sizes[axis], launch);
        if (axis > 0)
            request.strides[axis - 1] = evaluate(&recipe->strides[axis - 1], launch);
    }

    uint64_t key[REQUEST_WORDS];
    memcpy(key, &request, sizeof key);
    struct remembered *last = &remembered[memo_hash(key, REQUEST_WORDS) % REMEMBERED_MAPS];
    if (last->context == device->context && memcmp(last->request, key, sizeof key) == 0) {
        memcpy(map, last->map, sizeof *map);
        return true;
    }
    if (!is_encodable(&request) || !device->ops->encode_tensor_map(device, &request, map))
        return false;
    last->context = device->context;
    memcpy(last->request, key, sizeof key);
    memcpy(last->map, map, sizeof *map);
    return true;
}
