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

static uint64_t combine(int opcode, uint64_t left, uint64_t right) {
    switch (opcode) {
    case HOST_ADD:
        return left + right;
    case HOST_SUB:
        return left - right;
    case HOST_MUL:
        return left * right;
    default:
        if (right == UINT64_MAX)
            return -left;
        return right ? (uint64_t)((int64_t)left / (int64_t)right) : 0;
    }
}

/* The code may have come from a file, so one that is malformed gives 0, which no map accepts. */
static uint64_t evaluate(const struct host_expression *code, const uint64_t *words,
                         int word_count) {
    uint64_t stack[HOST_MAX_STEPS];
    int depth = 0;
    for (int i = 0; i < MIN(code->count, HOST_MAX_STEPS); i++) {
        int32_t opcode = code->steps[i].opcode;
        int32_t operand = code->steps[i].operand;
        if (opcode == HOST_CONSTANT) {
            stack[depth++] = (uint64_t)(int64_t)operand;
        } else if (opcode == HOST_PARAM && operand >= 0 && operand < word_count) {
            stack[depth++] = words[operand];
        } else if (opcode == HOST_WRAP32 && depth >= 1) {
            stack[depth - 1] = (uint64_t)sign_extend(stack[depth - 1], 32);
        } else if (opcode >= HOST_ADD && opcode <= HOST_DIV && depth >= 2) {
            depth--;
            stack[depth - 1] = combine(opcode, stack[depth - 1], stack[depth]);
        } else {
            return 0;
        }
    }
    return depth == 1 ? stack[0] : 0;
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
                     const uint64_t *words, int word_count, struct tensor_map *map) {
    if (!device->ops->encode_tensor_map || recipe->rank < 1 || recipe->rank > TENSOR_MAP_MAX_RANK)
        return false;
    struct tensor_map_request request = {
        .data_type = recipe->data_type,
        .swizzle = recipe->swizzle,
        .fill = recipe->fill,
        .rank = recipe->rank,
        .base = evaluate(&recipe->base, words, word_count),
    };
    for (int axis = 0; axis < recipe->rank; axis++) {
        request.box[axis] = recipe->box[axis];
        request.sizes[axis] = evaluate(&recipe->sizes[axis], words, word_count);
        if (axis > 0)
            request.strides[axis - 1] = evaluate(&recipe->strides[axis - 1], words, word_count);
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
