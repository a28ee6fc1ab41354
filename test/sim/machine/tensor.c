/* The tensor memory accelerator: tiled copies, and maps that a kernel builds for itself. */
#include "test/sim/machine/tensor.h"

#include "test/sim/machine/copy.h"
#include "test/sim/machine/memory.h"
#include "test/sim/machine/race.h"

enum {
    CHUNK = 16,
    BOX_ALIGNMENT = 128,
    NAN_FILL = 0x7ff77ff7,
};

static uint32_t swizzle_span(const struct tensor_map *map) {
    return CHUNK << map->swizzle;
}

static const char *dimension_problem(const struct tensor_map *map, unsigned i) {
    if (map->extents[i] == 0)
        return "a dimension is empty";
    if (map->box[i] == 0 || map->box[i] > 256)
        return "each side of the box must be from 1 to 256";
    if (map->steps[i] == 0 || map->steps[i] > 8)
        return "each element stride must be from 1 to 8";
    if (i > 0 && (map->strides[i - 1] % CHUNK || map->strides[i - 1] >> 40))
        return "each stride must be a multiple of 16 bytes, and less than 2^40";
    return NULL;
}

const char *tensor_map_problem(const struct tensor_map *map) {
    if (map->last_dimension >= MAX_RANK)
        return "the rank must be from 1 to 5";
    if (map->element >= TYPE_COUNT || !bytes_of(map->element))
        return "the element type is unknown";
    if (map->address % CHUNK)
        return "the address must be a multiple of 16";
    if (map->interleave || map->swizzle > 3)
        return "the simulator models no interleaving, and only the 32, 64 and 128-byte swizzles";
    if (map->fills_nan > is_float(map->element))
        return "only floats can be filled with NaN";
    for (unsigned i = 0; i <= map->last_dimension; i++)
        if (dimension_problem(map, i))
            return dimension_problem(map, i);
    uint32_t row = map->box[0] * bytes_of(map->element);
    if (row % CHUNK)
        return "a row of the box must be a multiple of 16 bytes";
    if (map->swizzle && row > swizzle_span(map))
        return "a row of the box must not be longer than the swizzle";
    return NULL;
}

/* A copy of one box. */
struct box {
    struct tensor_map map;
    int64_t corner[MAX_RANK];
    uint32_t shared, row_bytes;
    uint64_t rows;
};

static void read_map(struct warp *w, unsigned lane, unsigned operand, struct tensor_map *map) {
    struct place place = locate(w, lane, SPACE_GENERIC, get_address(w, operand, lane),
                                TENSOR_MAP_BYTES, TENSOR_MAP_ALIGNMENT);
    memcpy(map, place.bytes, sizeof *map);
    const char *problem = tensor_map_problem(map);
    if (place.space != SPACE_GLOBAL && place.space != SPACE_PARAM)
        problem = "it must lie in global, constant or parameter memory";
    else if (!problem && map->last_dimension + 1 != w->in->vector)
        problem = "its rank is not the instruction's";
    else if (!problem && map->swizzle && map->box[0] * bytes_of(map->element) < swizzle_span(map))
        problem = "the simulator does not model rows that are shorter than their swizzle";
    if (problem)
        fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "bad tensor map: %s", problem);
}

static uint32_t rows_along(const struct tensor_map *map, unsigned i) {
    return (map->box[i] + map->steps[i] - 1) / map->steps[i];
}

static struct box read_box(struct warp *w, unsigned lane, bool loads) {
    unsigned map_operand = loads, shared_operand = !loads;
    struct box box = {.rows = 1};
    read_map(w, lane, map_operand, &box.map);
    for (unsigned i = 0; i <= box.map.last_dimension; i++) {
        box.corner[i] = (int32_t)get_element(w, map_operand, i + 1)[lane];
        box.rows *= i ? rows_along(&box.map, i) : 1;
        if (!loads && box.corner[i] < 0)
            fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a store's box starts below zero");
    }
    if (box.corner[0] * bytes_of(box.map.element) % CHUNK)
        fault(w, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "the box starts at element %lld of its rows, which is not a multiple of 16 bytes",
              (long long)box.corner[0]);
    box.row_bytes = box.map.box[0] * bytes_of(box.map.element);
    uint32_t size = MIN(box.rows * box.row_bytes, UINT32_MAX);
    box.shared = locate_shared(w, shared_operand, lane, size, BOX_ALIGNMENT);
    return box;
}

/* Finds where a row of the tensor starts, unless the box's row lies outside the tensor. */
static bool find_row(const struct box *box, uint64_t row, uint64_t *address) {
    const struct tensor_map *map = &box->map;
    *address = map->address;
    for (unsigned i = 1; i <= map->last_dimension; i++) {
        int64_t index = box->corner[i] + (int64_t)(row % rows_along(map, i) * map->steps[i]);
        if (index < 0 || index >= map->extents[i])
            return false;
        *address += index * map->strides[i - 1];
        row /= rows_along(map, i);
    }
    return true;
}

void copy_tensor(struct warp *w, unsigned lane, struct mbarrier *mbarrier) {
    struct box box = read_box(w, lane, mbarrier);
    int64_t size = bytes_of(box.map.element), row_end = box.map.extents[0] * size;
    for (uint64_t row = 0; row < box.rows; row++) {
        uint64_t address;
        bool inside = find_row(&box, row, &address);
        for (uint32_t at = 0; at < box.row_bytes; at += CHUNK) {
            int64_t offset = box.corner[0] * size + at;
            uint32_t shared =
                swizzled(box.shared + row * box.row_bytes + at, swizzle_span(&box.map), 0);
            struct transfer chunk = {.lane = lane, .size = CHUNK, .element = box.map.element};
            chunk.shared = locate(w, lane, SPACE_SHARED, shared, CHUNK, CHUNK).address;
            chunk.fill = box.map.fills_nan ? NAN_FILL : 0;
            if (inside && offset >= 0 && offset < row_end) {
                chunk.present = MIN(CHUNK, row_end - offset);
                chunk.global =
                    locate(w, lane, SPACE_GLOBAL, address + offset, chunk.present, CHUNK).bytes;
            }
            queue_bulk(w, mbarrier, chunk);
        }
    }
}

/* PTX numbers the types otherwise than the driver does. */
static enum type element_type(uint32_t code) {
    static const enum type types[] = {
        TYPE_U8,  TYPE_U16, TYPE_U32, TYPE_S32,  TYPE_U64, TYPE_S64, TYPE_F16,
        TYPE_F32, TYPE_F32, TYPE_F64, TYPE_BF16, TYPE_F32, TYPE_F32,
    };
    return code < COUNT(types) ? types[code] : TYPE_NONE;
}

static void replace_field(struct warp *w, struct tensor_map *map, uint32_t index, uint64_t value) {
    enum mode field = w->in->mode;
    if (index >= MAX_RANK - (field == MODE_GLOBAL_STRIDE))
        unsupported(w, "no such dimension");
    switch (field) {
    case MODE_GLOBAL_ADDRESS:
        map->address = value;
        break;
    case MODE_RANK:
        map->last_dimension = value;
        break;
    case MODE_BOX_DIM:
        map->box[index] = value;
        break;
    case MODE_GLOBAL_DIM:
        map->extents[index] = value;
        break;
    case MODE_GLOBAL_STRIDE:
        map->strides[index] = value;
        break;
    case MODE_ELEMENT_STRIDE:
        map->steps[index] = value;
        break;
    case MODE_ELEMTYPE:
        map->element = element_type(value);
        break;
    case MODE_INTERLEAVE_LAYOUT:
        map->interleave = value;
        break;
    case MODE_SWIZZLE_MODE:
        map->swizzle = value;
        break;
    case MODE_FILL_MODE:
        map->fills_nan = value;
        break;
    default:
        unsupported(w, "no such field");
    }
}

void run_map_replace(struct warp *w, const struct instruction *in) {
    EACH_LANE (lane, w->active) {
        struct place place =
            locate(w, lane, in->space, get_address(w, 0, lane), TENSOR_MAP_BYTES, TENSOR_MAP_BYTES);
        struct tensor_map map;
        memcpy(&map, place.bytes, sizeof map);
        uint32_t index = in->operand_count > 2 ? (uint32_t)get(w, 1)[lane] : 0;
        replace_field(w, &map, index, get(w, in->operand_count - 1)[lane]);
        if (place.space == SPACE_SHARED)
            race_write(w, lane, place.address, sizeof map, false, &map);
        memcpy(place.bytes, &map, sizeof map);
    }
}

/* The warp acts as one here, so its lanes need no other synchronisation. */
void run_map_publish(struct warp *w, const struct instruction *in) {
    (void)in;
    unsigned lane = first_lane(w->active);
    uint32_t source = locate_shared(w, 1, lane, TENSOR_MAP_BYTES, TENSOR_MAP_BYTES);
    struct place target =
        locate(w, lane, SPACE_GLOBAL, get_address(w, 0, lane), TENSOR_MAP_BYTES, TENSOR_MAP_BYTES);
    synchronize_lanes(w);
    race_read(w, WHOLE_WARP, source, TENSOR_MAP_BYTES, false);
    memcpy(target.bytes, w->block->shared + source, TENSOR_MAP_BYTES);
    synchronize_lanes(w);
}
