#include "codegen/nvptx/tensor_map.h"

#include "codegen/nvptx/arrange.h"
#include "codegen/nvptx/guard.h"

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

static int row_bits(struct ir_type type) {
    int line = floor_log2((uint64_t)(LINE_BYTES / ir_bytes(type.elem)));
    return MIN(type.axis_bits[type.rank - 1], line);
}

uint32_t tensor_map_box_bits(struct ir_type type) {
    return (uint32_t)low_bits(row_bits(type)) | index_along(type, type.rank - 2, LONGEST_SIDE - 1);
}

static bool write_recipe(const struct ir_box *box, struct tensor_map_recipe *recipe) {
    struct ir_type type = box->type;
    int bytes = ir_bytes(type.elem);
    *recipe = (struct tensor_map_recipe){
        .data_type = data_type_of(type.elem),
        .swizzle = floor_log2((uint64_t)(bytes << row_bits(type)) / VECTOR_BYTES),
        .fill = box->flags & IR_PAD_NAN ? NAN_FILL : 0,
        .rank = type.rank};
    bool is_known = express(&recipe->base, box->base, 1);
    for (int i = 0; i < type.rank; i++) {
        int axis = type.rank - 1 - i;
        recipe->box[i] = 1U << count_bits(tensor_map_box_bits(type) & ir_axis_mask(type, axis));
        is_known &= express(&recipe->sizes[i], box->sizes[axis], 1);
        if (i)
            is_known &= express(&recipe->strides[i - 1], box->strides[axis], bytes);
    }
    return is_known;
}

bool tensor_map_possible(const struct gpu *gpu, const struct ir_box *box) {
    struct ir_type type = box->type;
    if (gpu->arch < 90 || gpu->job->options.general || !(box->flags & IR_DESCRIPTOR) ||
        type.rank < 2 || type.rank > TENSOR_MAP_MAX_RANK)
        return false;
    struct tensor_map_recipe recipe;
    return ir_size(type, type.rank - 2) >= FEWEST_ROWS &&
           ir_bytes(type.elem) << row_bits(type) >= VECTOR_BYTES &&
           !((box->flags & IR_PAD_NAN) && ir_is_fp8(type.elem)) && write_recipe(box, &recipe);
}

int tensor_map_add(struct gpu *gpu, const struct ir_box *box) {
    struct backend_job *job = gpu->job;
    if (!job->tensor_maps)
        job->tensor_maps = NEW_ARRAY(gpu->arena, struct tensor_map_recipe, MAX_TENSOR_MAPS);
    if (job->record.tensor_map_count == MAX_TENSOR_MAPS ||
        !write_recipe(box, &job->tensor_maps[job->record.tensor_map_count]))
        return -1;
    return (int)job->record.tensor_map_count++;
}

static void expand_unless_copied(struct ir_op *op, void *data) {
    struct gpu *gpu = data;
    if (op->opcode != IR_BOX_LOAD && op->opcode != IR_BOX_STORE)
        return;
    struct ir_box box = ir_box_of(op);
    const struct ir_op *loop = op->block->parent;
    if (op->opcode == IR_BOX_STORE || !loop || gpu_loop_stages(gpu, loop) < 2 ||
        !tensor_map_possible(gpu, &box))
        ir_expand_box(gpu->function, op);
}

void gpu_expand_boxes(struct gpu *gpu) {
    ir_walk(gpu->function->body, expand_unless_copied, gpu);
    ir_apply_replacements(gpu->function->body);
}
