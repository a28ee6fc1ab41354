/* The three axes of the grid, `for` loops and the arms of an `if` all become one kind of repeat,
 * which multiplies the weight of the counts within it. Its body runs just once, unless the bounds
 * of an inner repeat depend on its counter. A repeat whose bounds come from memory has the weight
 * NaN, which spoils exactly the totals that it adds to. */
#include "codegen/ir/cost.h"

#include "base/bits.h"
#include "base/heap.h"
#include "codegen/ir/box.h"
#include "codegen/ir/fold.h"

#include <math.h>

enum {
    GRID_AXES = 3,
    MOST_LEVELS = 32,    /* of repeats; counts that lie deeper are unknown */
    MOST_TRIPS = 2048,   /* of a repeat whose trips differ; a longer one is sampled */
    MOST_WORK = 1 << 22, /* steps in one evaluation, past which all is unknown */
    NO_REGISTER = -1
};

enum action {
    DO_PARAM = IR_OPCODE_COUNT, /* parameter `number` */
    DO_REPEAT,    /* (start, stop, step), or none if unknown; `number` steps are its body */
    DO_EACH_TRIP, /* the same, where the trips differ */
    DO_COUNT,     /* adds `number` to the total that operand 0 names */
    DO_COUNT_UNKNOWN,
};

/* After these come two for each buffer: what is read, and what is written. */
enum total {
    TOTAL_FLOPS,
    TOTAL_UNTRACED,
    TOTAL_BUFFERS
};

/* ---- Making the model ---- */

struct note {
    bool from_memory;
    int buffer;      /* that a pointer points into, counting from 1; or 0 */
    int step;        /* that computes it, counting from 1; or 0 */
    uint32_t levels; /* the repeats whose counters it depends on */
};

struct modeller {
    struct arena *arena;
    struct note *notes; /* by value id */
    bool changed;
    VECTOR(struct ir_cost_step) steps;
    int repeats[MOST_LEVELS]; /* the open ones, outermost first */
    int level;
    struct note zero, one, program_ids[GRID_AXES], program_counts[GRID_AXES];
};

static void flow(struct modeller *m, const struct ir_value *from, const struct ir_value *to) {
    const struct note *source = &m->notes[from->id];
    struct note *note = &m->notes[to->id];
    m->changed |= source->from_memory && !note->from_memory && !to->op;
    note->from_memory |= source->from_memory;
    if (!note->buffer && to->type.elem == IR_PTR)
        note->buffer = source->buffer;
}

static void trace_block(struct modeller *m, const struct ir_block *block);

static void trace_control(struct modeller *m, const struct ir_op *op) {
    bool is_loop = ir_is_loop(op);
    for (int i = 0; is_loop && i < op->result_count; i++)
        flow(m, op->operands[i], op->regions[0]->arguments.items[i]);
    for (int r = 0; r < op->region_count; r++) {
        const struct ir_block *region = op->regions[r];
        trace_block(m, region);
        for (int i = 0; i < op->result_count; i++) {
            flow(m, region->last->operands[i], op->results[i]);
            flow(m, op->operands[is_loop ? i : 0], op->results[i]);
            if (is_loop)
                flow(m, region->last->operands[i], region->arguments.items[i]);
        }
    }
}

/* Finds which values depend on memory, and which buffer each pointer is in. */
static void trace_block(struct modeller *m, const struct ir_block *block) {
    EACH_OP (op, block) {
        if (ir_has_trait(op, IR_CONTROL)) {
            trace_control(m, op);
            continue;
        }
        for (int r = 0; r < op->result_count; r++) {
            if (ir_has_trait(op, IR_READS))
                m->notes[op->results[r]->id].from_memory = true;
            else
                for (int i = 0; i < op->operand_count; i++)
                    flow(m, op->operands[i], op->results[r]);
        }
    }
}

static struct note add_step(struct modeller *m, unsigned action, enum ir_elem elem, uint64_t number,
                            const struct note *operands, int count) {
    struct ir_cost_step step = {(uint16_t)action, (uint8_t)elem, (uint8_t)elem, {0}, number};
    struct note result = {.step = m->steps.count + 1};
    for (int i = 0; i < count; i++) {
        step.operands[i] = operands[i].step - 1;
        result.levels |= operands[i].levels;
    }
    if (count && operands[count - 1].step)
        step.source_elem = m->steps.items[operands[count - 1].step - 1].elem;
    PUSH(m->arena, m->steps, step);
    return result;
}

static void define(struct modeller *m, const struct ir_value *value, struct note computed) {
    m->notes[value->id].step = computed.step;
    m->notes[value->id].levels = computed.levels;
}

/* Gives `value` a step, if it is an integer scalar and its operands have theirs. */
static void compute(struct modeller *m, const struct ir_value *value, enum ir_opcode opcode,
                    struct ir_value *const *operands, int count) {
    struct note notes[3];
    if (value->type.rank || !ir_is_integer(value->type.elem))
        return;
    for (int i = 0; i < count; i++) {
        notes[i] = m->notes[operands[i]->id];
        if (!notes[i].step)
            return;
    }
    define(m, value, add_step(m, opcode, value->type.elem, value->op->attr.number, notes, count));
}

static void add_count(struct modeller *m, int total, uint64_t amount, bool is_known) {
    unsigned action = is_known && m->level <= MOST_LEVELS ? DO_COUNT : DO_COUNT_UNKNOWN;
    if (amount)
        PUSH(m->arena, m->steps,
             (struct ir_cost_step){
                 .action = (uint16_t)action, .operands = {total}, .number = amount});
}

/* Returns the counter. */
static struct note open_repeat(struct modeller *m, struct note start, struct note stop,
                               struct note step) {
    if (m->level++ >= MOST_LEVELS)
        return (struct note){0};
    m->repeats[m->level - 1] = m->steps.count;
    if (!start.step || !stop.step || !step.step) {
        add_step(m, DO_REPEAT, IR_I64, 0, (struct note[1]){0}, 1);
        return (struct note){0};
    }
    enum ir_elem elem = m->steps.items[stop.step - 1].elem;
    struct note counter = add_step(m, DO_REPEAT, elem, 0, (struct note[]){start, stop, step}, 3);
    for (int level = 0; level < m->level - 1; level++)
        if (counter.levels >> level & 1)
            m->steps.items[m->repeats[level]].action = DO_EACH_TRIP;
    counter.levels |= UINT32_C(1) << (m->level - 1);
    return counter;
}

static void close_repeat(struct modeller *m) {
    if (--m->level >= MOST_LEVELS)
        return;
    int repeat = m->repeats[m->level];
    m->steps.items[repeat].number = (uint64_t)(m->steps.count - repeat - 1);
}

static void model_block(struct modeller *m, const struct ir_block *block);

static void model_if(struct modeller *m, const struct ir_op *op) {
    struct note taken = m->notes[op->operands[0]->id];
    for (int arm = 0; arm < 2; arm++) {
        open_repeat(m, arm ? taken : m->zero, arm ? m->one : taken, m->one);
        model_block(m, op->regions[arm]);
        close_repeat(m);
    }
    for (int i = 0; i < op->result_count; i++) {
        struct ir_value *choice[] = {op->operands[0], op->regions[0]->last->operands[i],
                                     op->regions[1]->last->operands[i]};
        compute(m, op->results[i], IR_SELECT, choice, 3);
    }
}

static void model_loop(struct modeller *m, const struct ir_op *op) {
    if (op->opcode == IR_FOR)
        define(m, ir_loop_counter(op),
               open_repeat(m, m->notes[ir_loop_bound(op, IR_START)->id],
                           m->notes[ir_loop_bound(op, IR_STOP)->id],
                           m->notes[ir_loop_bound(op, IR_STEP)->id]));
    else
        open_repeat(m, m->zero, (struct note){0}, m->one);
    model_block(m, op->regions[0]);
    close_repeat(m);
}

static bool box_is_known(const struct modeller *m, const struct ir_box *box) {
    for (int axis = 0; axis < box->type.rank; axis++)
        if (box->checked_axes >> axis & 1 && m->notes[box->sizes[axis]->id].from_memory)
            return false;
    return true;
}

static void model_access(struct modeller *m, const struct ir_op *op) {
    struct ir_type type;
    bool is_known = false;
    if (op->opcode == IR_BOX_LOAD || op->opcode == IR_BOX_STORE) {
        struct ir_box box = ir_box_of(op);
        type = box.type;
        is_known = box_is_known(m, &box);
    } else {
        type = op->operands[2]->type;
        is_known = !m->notes[op->operands[1]->id].from_memory;
    }
    uint64_t bytes = (uint64_t)ir_element_count(type) * (uint64_t)ir_bytes(type.elem);
    int buffer = m->notes[op->operands[0]->id].buffer;
    int read = TOTAL_BUFFERS + 2 * (buffer - 1);
    if (ir_has_trait(op, IR_READS))
        add_count(m, buffer ? read : TOTAL_UNTRACED, bytes, is_known);
    if (ir_has_trait(op, IR_EFFECT))
        add_count(m, buffer ? read + 1 : TOTAL_UNTRACED, bytes, is_known);
}

static uint64_t flops_of(const struct ir_op *op) {
    static const uint8_t per_element[IR_OPCODE_COUNT] = {
        [IR_ADD] = 1, [IR_SUB] = 1, [IR_MUL] = 1, [IR_DIV] = 1,  [IR_REM] = 1,
        [IR_MIN] = 1, [IR_MAX] = 1, [IR_FMA] = 2, [IR_MATH] = 1,
    };
    if (!op->result_count || ir_has_trait(op, IR_CONTROL))
        return 0;
    struct ir_type type = op->results[0]->type;
    uint64_t elements = (uint64_t)ir_element_count(type);
    if (op->opcode == IR_DOT)
        return 2 * elements * (uint64_t)ir_size(op->operands[0]->type, type.rank - 1);
    if (op->region_count) {
        uint64_t each = 0;
        EACH_OP (inner, op->regions[0]) {
            each += flops_of(inner);
        }
        return op->operand_count ? each * (uint64_t)ir_element_count(op->operands[0]->type) : 0;
    }
    bool adds = op->opcode == IR_ATOMIC && op->attr.memory.atomic == IR_ATOMIC_ADD;
    return ir_is_float(type.elem) ? elements * (per_element[op->opcode] + adds) : 0;
}

static void model_op(struct modeller *m, const struct ir_op *op) {
    switch (op->opcode) {
    case IR_PROGRAM_ID:
        define(m, op->results[0], m->program_ids[op->attr.axis]);
        break;
    case IR_PROGRAM_COUNT:
        define(m, op->results[0], m->program_counts[op->attr.axis]);
        break;
    case IR_IF:
        model_if(m, op);
        break;
    case IR_FOR:
    case IR_WHILE:
        model_loop(m, op);
        break;
    case IR_LOAD:
    case IR_STORE:
    case IR_ATOMIC:
    case IR_BOX_LOAD:
    case IR_BOX_STORE:
        model_access(m, op);
        break;
    case IR_MATH:
    case IR_MULHI:
        break;
    default:
        if (ir_has_trait(op, IR_ELEMENTWISE))
            compute(m, op->results[0], op->opcode, op->operands, op->operand_count);
    }
}

static void model_block(struct modeller *m, const struct ir_block *block) {
    uint64_t flops = 0;
    EACH_OP (op, block) {
        model_op(m, op);
        flops += flops_of(op);
    }
    add_count(m, TOTAL_FLOPS, flops, true);
}

static void model_params(struct modeller *m, const struct ir_block *body) {
    int buffers = 0;
    for (int i = 0; i < body->arguments.count; i++) {
        const struct ir_value *param = body->arguments.items[i];
        if (param->type.elem == IR_PTR)
            m->notes[param->id].buffer = ++buffers;
        else if (ir_is_integer(param->type.elem))
            define(m, param, add_step(m, DO_PARAM, param->type.elem, (uint64_t)i, NULL, 0));
    }
}

struct ir_cost_model ir_cost_model_of(struct ir_function *function) {
    struct modeller m = {.arena = function->arena};
    m.notes = NEW_ARRAY(m.arena, struct note, function->value_count);
    model_params(&m, function->body);
    do {
        m.changed = false;
        trace_block(&m, function->body);
    } while (m.changed);

    m.zero = add_step(&m, IR_CONST, IR_I32, 0, NULL, 0);
    m.one = add_step(&m, IR_CONST, IR_I32, 1, NULL, 0);
    for (int axis = 0; axis < GRID_AXES; axis++)
        m.program_counts[axis] = add_step(&m, IR_PROGRAM_COUNT, IR_I32, (uint64_t)axis, NULL, 0);
    for (int axis = 0; axis < GRID_AXES; axis++)
        m.program_ids[axis] = open_repeat(&m, m.zero, m.program_counts[axis], m.one);
    model_block(&m, function->body);
    while (m.level)
        close_repeat(&m);
    return (struct ir_cost_model){m.steps.items, (uint32_t)m.steps.count};
}

/* ---- Running it ---- */

struct run {
    const struct ir_cost_step *steps;
    const struct ir_cost_inputs *inputs;
    uint64_t *registers; /* each extended to 64 bits by its own signedness */
    double *totals;
    int64_t work;
};

static uint64_t divide(const struct ir_cost_step *step, uint64_t x, uint64_t y) {
    bool is_signed = ir_is_signed(step->elem);
    uint64_t quotient = 0;
    if (is_signed && y == UINT64_MAX)
        quotient = -x;
    else if (y)
        quotient = is_signed ? (uint64_t)((int64_t)x / (int64_t)y) : x / y;
    return step->action == IR_DIV ? quotient : x - quotient * y;
}

static uint64_t result_of(const struct run *run, const struct ir_cost_step *step) {
    uint64_t x = run->registers[step->operands[0]];
    uint64_t y = run->registers[step->operands[1]];
    switch (step->action) {
    case IR_CONST:
        return step->number;
    case DO_PARAM:
        return run->inputs->params[step->number];
    case IR_PROGRAM_COUNT:
        return (uint64_t)run->inputs->grid[step->number];
    case IR_CAST:
    case IR_BITCAST:
    case IR_HINT:
        return x;
    case IR_ABS:
        return ir_is_signed(step->elem) && (int64_t)x < 0 ? -x : x;
    case IR_SELECT:
        return x ? y : run->registers[step->operands[2]];
    case IR_DIV:
    case IR_REM:
        return divide(step, x, y);
    case IR_SHL:
        return x << y % 64;
    case IR_SHR:
        return ir_is_signed(step->elem) ? (uint64_t)((int64_t)x >> y % 64) : x >> y % 64;
    default:
        return ir_compute(step->action, step->source_elem, x, y);
    }
}

static bool is_repeat(const struct ir_cost_step *step) {
    return step->action == DO_REPEAT || step->action == DO_EACH_TRIP;
}

static void run_steps(struct run *run, size_t first, size_t end, double weight);

static void run_repeat(struct run *run, size_t index, double weight) {
    const struct ir_cost_step *repeat = &run->steps[index];
    size_t end = index + 1 + repeat->number;
    if (repeat->operands[0] == NO_REGISTER) {
        run_steps(run, index + 1, end, NAN);
        return;
    }
    uint64_t start = run->registers[repeat->operands[0]];
    uint64_t stop = run->registers[repeat->operands[1]];
    uint64_t step = run->registers[repeat->operands[2]];
    if (!step || !ir_compute(IR_LT, repeat->elem, start, stop))
        return;
    uint64_t trips = (stop - start - 1) / step + 1;
    uint64_t samples = repeat->action == DO_EACH_TRIP ? MIN(trips, MOST_TRIPS) : 1;
    double share = (double)trips / (double)samples;
    for (uint64_t i = 0; i < samples && run->work <= MOST_WORK; i++, run->work++) {
        run->registers[index] = start + (uint64_t)(((double)i + 0.5) * share) * step;
        run_steps(run, index + 1, end, weight * share);
    }
}

static void run_steps(struct run *run, size_t first, size_t end, double weight) {
    for (size_t i = first; i < end; i++, run->work++) {
        const struct ir_cost_step *step = &run->steps[i];
        if (is_repeat(step)) {
            run_repeat(run, i, weight);
            i += step->number;
        } else if (step->action == DO_COUNT || step->action == DO_COUNT_UNKNOWN) {
            run->totals[step->operands[0]] +=
                step->action == DO_COUNT ? weight * (double)step->number : NAN;
        } else {
            uint64_t bits = result_of(run, step) & low_bits(ir_width(step->elem));
            run->registers[i] = ir_extend(step->elem, bits);
        }
    }
}

static bool step_is_sound(const struct ir_cost_step *step, uint32_t count,
                          const struct ir_cost_inputs *inputs) {
    if (step->action == DO_COUNT || step->action == DO_COUNT_UNKNOWN)
        return step->operands[0] >= 0 &&
               step->operands[0] < TOTAL_BUFFERS + 2 * inputs->buffer_count;
    if (is_repeat(step) && step->operands[0] == NO_REGISTER)
        return true;
    for (int i = 0; i < COUNT_OF(step->operands); i++)
        if ((uint32_t)step->operands[i] >= count)
            return false;
    return step->elem >= IR_I1 && step->elem < IR_ELEM_COUNT && step->source_elem < IR_ELEM_COUNT &&
           (step->action != DO_PARAM || step->number < (uint64_t)inputs->param_count) &&
           (step->action != IR_PROGRAM_COUNT || step->number < GRID_AXES);
}

/* A model may have come from a file: each index must be in range, and the repeats must nest. */
static bool model_is_sound(struct ir_cost_model model, const struct ir_cost_inputs *inputs) {
    uint64_t ends[MOST_LEVELS + 1] = {model.count};
    int level = 0;
    for (uint32_t i = 0; i < model.count; i++) {
        const struct ir_cost_step *step = &model.steps[i];
        while (i == ends[level])
            level--;
        if (!step_is_sound(step, model.count, inputs))
            return false;
        if (!is_repeat(step))
            continue;
        if (level == MOST_LEVELS || step->number >= ends[level] - i)
            return false;
        ends[++level] = i + 1 + step->number;
    }
    return true;
}

static int64_t known_total(const struct run *run, double total) {
    return total < 0x1p63 && run->work <= MOST_WORK ? llround(total) : -1;
}

static double total_bytes(const struct run *run) {
    double bytes = run->totals[TOTAL_UNTRACED];
    for (int i = 0; i < 2 * run->inputs->buffer_count; i++) {
        double touched = run->totals[TOTAL_BUFFERS + i];
        int buffer = i / 2;
        double size = (double)run->inputs->buffer_bytes[buffer];
        bytes += touched > size ? size : touched; /* this keeps a NaN */
    }
    return bytes;
}

kiln_status ir_cost_evaluate(struct ir_cost_model model, const struct ir_cost_inputs *inputs,
                             struct ir_cost *cost) {
    struct run run = {
        .steps = model.steps,
        .inputs = inputs,
        .registers = heap_alloc(model.count, sizeof *run.registers),
        .totals = heap_alloc(TOTAL_BUFFERS + 2 * (size_t)inputs->buffer_count, sizeof *run.totals),
    };
    kiln_status status = run.registers && run.totals ? KILN_OK : KILN_ERROR_MEMORY;
    *cost = (struct ir_cost){-1, -1};
    if (status == KILN_OK && model.count && model_is_sound(model, inputs)) {
        run_steps(&run, 0, model.count, 1);
        cost->bytes = known_total(&run, total_bytes(&run));
        cost->flops = known_total(&run, run.totals[TOTAL_FLOPS]);
    }
    heap_free(run.registers);
    heap_free(run.totals);
    return status;
}
