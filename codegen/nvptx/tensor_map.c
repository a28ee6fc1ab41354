#include "codegen/nvptx/tensor_map.h"

#include "codegen/nvptx/arrange.h"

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

static bool step(struct host_expression *e, enum host_opcode opcode, int64_t operand) {
    if (e->count == HOST_MAX_STEPS || operand != (int32_t)operand)
        return false;
    e->steps[e->count].opcode = opcode;
    e->steps[e->count++].operand = (int32_t)operand;
    return true;
}

static bool scale(struct host_expression *e, int64_t factor) {
    return factor == 1 || (step(e, HOST_CONSTANT, factor) && step(e, HOST_MUL, 0));
}

static bool express(struct host_expression *e, const struct ir_value *value) {
    static const enum host_opcode arithmetic[IR_OPCODE_COUNT] = {
        [IR_ADD] = HOST_ADD, [IR_SUB] = HOST_SUB, [IR_MUL] = HOST_MUL, [IR_DIV] = HOST_DIV};
    const struct ir_op *op = value->op;
    enum ir_elem elem = value->type.elem;
    if (elem != IR_I32 && elem != IR_I64 && elem != IR_PTR)
        return false;
    if (!op)
        return !value->block->parent && step(e, HOST_PARAM, value->index);
    if (op->opcode == IR_CONST)
        return step(e, HOST_CONSTANT, sign_extend(op->attr.number, ir_width(elem)));
    if (op->opcode == IR_HINT || (op->opcode == IR_CAST && elem == IR_I64))
        return express(e, op->operands[0]);
    if (op->opcode == IR_OFFSET)
        return express(e, op->operands[0]) && express(e, op->operands[1]) &&
               scale(e, (int64_t)op->attr.number) && step(e, HOST_ADD, 0);
    bool is_known = op->opcode == IR_CAST
                        ? express(e, op->operands[0])
                        : arithmetic[op->opcode] && express(e, op->operands[0]) &&
                              express(e, op->operands[1]) && step(e, arithmetic[op->opcode], 0);
    return is_known && (elem != IR_I32 || step(e, HOST_WRAP32, 0));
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
    bool is_known = express(&recipe->base, box->base);
    for (int i = 0; i < type.rank; i++) {
        int axis = type.rank - 1 - i;
        recipe->box[i] = 1U << count_bits(tensor_map_box_bits(type) & ir_axis_mask(type, axis));
        is_known &= express(&recipe->sizes[i], box->sizes[axis]);
        if (i)
            is_known &= express(&recipe->strides[i - 1], box->strides[axis]) &&
                        scale(&recipe->strides[i - 1], bytes);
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
