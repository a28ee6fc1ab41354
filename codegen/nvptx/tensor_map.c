#include "codegen/nvptx/tensor_map.h"

#include "codegen/ir/box.h"
#include "codegen/nvptx/affine.h"
#include "codegen/nvptx/coalesce.h"
#include "codegen/nvptx/guard.h"

#include <string.h>

enum {
    LONGEST_SIDE = 256,
    FEWEST_ROWS = 8,
    NAN_FILL = 1
};

/* The driver's CUtensorMapDataType. Only NaN padding cares what the bits mean. */
static int data_type_of(enum ir_elem elem) {
    enum {
        UINT8,
        UINT16,
        UINT32,
        UINT64 = 4,
        FLOAT16 = 6,
        FLOAT32,
        FLOAT64,
        BFLOAT16
    };
    static const int floats[IR_ELEM_COUNT] = {
        [IR_F16] = FLOAT16, [IR_BF16] = BFLOAT16, [IR_F32] = FLOAT32, [IR_F64] = FLOAT64};
    static const int by_size[] = {[1] = UINT8, [2] = UINT16, [4] = UINT32, [8] = UINT64};
    return floats[elem] ? floats[elem] : by_size[ir_bytes(elem)];
}

/* The value times `factor`. */
static bool express(struct host_expression *expression, const struct ir_value *value, int factor) {
    struct host_writer writer = {.steps = expression->steps, .room = HOST_MAX_STEPS};
    bool is_known = host_express(&writer, value) && !writer.varies && host_scale(&writer, factor);
    expression->count = writer.count;
    return is_known;
}

static int row_bits(struct ir_type type, int contiguous) {
    int line = floor_log2((uint64_t)(LINE_BYTES / ir_bytes(type.elem)));
    return MIN(type.axis_bits[contiguous], line);
}

int tensor_map_axis(struct ir_type type, int contiguous, int n) {
    return n == 0 ? contiguous : n == 1 ? 2 * type.rank - 3 - contiguous : type.rank - 1 - n;
}

uint32_t tensor_map_box_bits(struct ir_type type, int contiguous) {
    return index_along(type, contiguous, (uint32_t)low_bits(row_bits(type, contiguous))) |
           index_along(type, tensor_map_axis(type, contiguous, 1), LONGEST_SIDE - 1);
}

static bool suits_engine(const struct gpu *gpu, struct ir_type type, int contiguous) {
    return gpu->arch >= 90 && !gpu->job->options.general && type.rank >= 2 &&
           type.rank <= TENSOR_MAP_MAX_RANK &&
           ir_size(type, tensor_map_axis(type, contiguous, 1)) >= FEWEST_ROWS &&
           ir_bytes(type.elem) << row_bits(type, contiguous) >= VECTOR_BYTES;
}

static struct mapped_tile *start_map(const struct gpu *gpu, struct ir_type type, int contiguous,
                                     int rank) {
    struct mapped_tile *tile = NEW(gpu->arena, struct mapped_tile);
    uint64_t row_bytes = (uint64_t)ir_bytes(type.elem) << row_bits(type, contiguous);
    tile->axis = contiguous;
    tile->recipe.data_type = data_type_of(type.elem);
    tile->recipe.swizzle = floor_log2(row_bytes / VECTOR_BYTES);
    tile->recipe.rank = rank;
    for (int n = 0; n < rank; n++) {
        int axis = tensor_map_axis(type, contiguous, n);
        uint32_t bits = axis < 0 ? 0 : ir_axis_mask(type, axis);
        tile->recipe.box[n] = 1U << count_bits(tensor_map_box_bits(type, contiguous) & bits);
    }
    return tile;
}

static struct mapped_tile *map_descriptor(const struct gpu *gpu, const struct ir_op *load) {
    struct ir_box box = ir_box_of(load);
    struct ir_type type = box.type;
    bool pads_nan = box.flags & IR_PAD_NAN;
    if (!(box.flags & IR_DESCRIPTOR) || !suits_engine(gpu, type, type.rank - 1) ||
        (pads_nan && ir_is_fp8(type.elem)))
        return NULL;
    struct mapped_tile *tile = start_map(gpu, type, type.rank - 1, type.rank);
    struct tensor_map_recipe *recipe = &tile->recipe;
    recipe->fill = pads_nan ? NAN_FILL : 0;
    bool is_known = express(&recipe->base, box.base, 1);
    for (int n = 0; n < type.rank; n++) {
        int axis = type.rank - 1 - n;
        tile->coordinates[n] = box.offsets[axis];
        is_known &= express(&recipe->sizes[n], box.sizes[axis], 1);
        if (n)
            is_known &= express(&recipe->strides[n - 1], box.strides[axis], ir_bytes(type.elem));
    }
    return is_known ? tile : NULL;
}

static struct host_expression product_of(int32_t a, int32_t b) {
    return (struct host_expression){3, {{HOST_CONSTANT, a}, {HOST_CONSTANT, b}, {HOST_MUL, 0}}};
}

/* A box of pointers may start anywhere, so its map spans all of memory: two axes are the tile's
 * own, and two more spell its address in units of 16 bytes. A mask rules it out. Pushing masked
 * elements past an axis's end should pad them with zeros, but with such a map an H200 faults. */
static struct mapped_tile *map_pointers(struct gpu *gpu, struct ir_op *load) {
    enum {
        BASE = 1024,
        LOW_BITS = 30,
        HIGH_BITS = 23
    };
    struct ir_type type = load->results[0]->type;
    int axis = access_axis(gpu, load);
    struct rows rows;
    if (type.rank != 2 || !ir_is_constant(load->operands[1], 1) || !suits_engine(gpu, type, axis) ||
        ir_bytes(type.elem) << access_vector(gpu, load, ~0U).count < VECTOR_BYTES ||
        !affine_rows(gpu, load, axis, &rows))
        return NULL;
    struct mapped_tile *tile = start_map(gpu, type, axis, 4);
    struct tensor_map_recipe *recipe = &tile->recipe;
    recipe->base = product_of(BASE, 1);
    recipe->sizes[2] = product_of(1 << LOW_BITS, 1);
    recipe->sizes[3] = product_of(1 << HIGH_BITS, 1);
    recipe->strides[1] = product_of(VECTOR_BYTES, 1);
    recipe->strides[2] = product_of(VECTOR_BYTES, 1 << LOW_BITS);

    struct ir_builder b = ir_before(gpu->function, load);
    struct ir_value *address = ir_binary_int(&b, IR_SUB, ir_bitcast(&b, rows.first, IR_I64), BASE);
    for (int n = 0; n < 2; n++) {
        recipe->sizes[n] = product_of(ir_size(type, tensor_map_axis(type, axis, n)), 1);
        tile->coordinates[n] = ir_const(&b, ir_scalar(IR_I32), 0);
    }
    struct ir_value *units = ir_binary_int(&b, IR_SHR, address, floor_log2(VECTOR_BYTES));
    struct ir_value *low = ir_binary_int(&b, IR_AND, units, (1 << LOW_BITS) - 1);
    tile->coordinates[2] = ir_cast(&b, low, IR_I32);
    tile->coordinates[3] = ir_cast(&b, ir_binary_int(&b, IR_SHR, units, LOW_BITS), IR_I32);
    return express(&recipe->strides[0], rows.stride, 1) ? tile : NULL;
}

struct mapped_tile *tensor_map_for(struct gpu *gpu, struct ir_op *load) {
    if (load->opcode == IR_BOX_LOAD)
        return map_descriptor(gpu, load);
    int guard_length = gpu->job->record.guard_length;
    struct mapped_tile *tile = map_pointers(gpu, load);
    if (!tile)
        gpu->job->record.guard_length = guard_length;
    return tile;
}

int tensor_map_add(struct gpu *gpu, const struct tensor_map_recipe *recipe) {
    struct backend_job *job = gpu->job;
    if (!job->tensor_maps)
        job->tensor_maps = NEW_ARRAY(gpu->arena, struct tensor_map_recipe, MAX_TENSOR_MAPS);
    for (uint32_t i = 0; i < job->record.tensor_map_count; i++)
        if (memcmp(&job->tensor_maps[i], recipe, sizeof *recipe) == 0)
            return (int)i;
    if (job->record.tensor_map_count == MAX_TENSOR_MAPS)
        return -1;
    job->tensor_maps[job->record.tensor_map_count] = *recipe;
    return (int)job->record.tensor_map_count++;
}

static void expand_unless_copied(struct ir_op *op, void *data) {
    struct gpu *gpu = data;
    if (op->opcode != IR_BOX_LOAD && op->opcode != IR_BOX_STORE)
        return;
    const struct ir_op *loop = op->block->parent;
    if (op->opcode == IR_BOX_STORE || !loop || gpu_loop_stages(gpu, loop) < 2 ||
        !map_descriptor(gpu, op))
        ir_expand_box(gpu->function, op);
}

void gpu_expand_boxes(struct gpu *gpu) {
    ir_walk(gpu->function->body, expand_unless_copied, gpu);
    ir_apply_replacements(gpu->function->body);
}
