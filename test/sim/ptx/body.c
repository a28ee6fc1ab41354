/* A function's scopes, labels and instructions. */
#include "test/sim/ptx/parser.h"

enum {
    SCOPE_LIMIT = 64,
    INSTRUCTION_REGISTER_LIMIT = 512,
};

static uint32_t next_pc(const struct parser *p) {
    return (uint32_t)p->program->code.count;
}

/* Equal literals mostly share a register, which a warp then fills only once. */
static uint32_t literal_register(struct parser *p, uint64_t value) {
    uint64_t hash = value * UINT64_C(0x9e3779b97f4a7c15);
    uint32_t *cached = &p->literal_cache[hash >> (64 - LITERAL_CACHE_BITS)];
    if (!*cached || p->program->registers.items[*cached].value != value)
        *cached = add_register(p, (struct register_info){ORIGIN_LITERAL, 64, value});
    return *cached;
}

static uint32_t special_register(struct parser *p, struct token name) {
    static const struct {
        enum origin origin;
        const char *name;
        bool has_axes;
    } specials[] = {
#define AS_ROW(id, spelling, has_axes) {ORIGIN_##id, spelling, has_axes},
        SPECIAL_REGISTERS(AS_ROW)
#undef AS_ROW
    };
    struct token stem = name;
    unsigned axis = (unsigned)(name.text[name.length - 1] - 'x');
    bool has_axis = name.length > 2 && name.text[name.length - 2] == '.' && axis < 3;
    stem.length -= has_axis ? 2 : 0;
    for (size_t i = 0; i < COUNT(specials); i++)
        if (token_is(stem, specials[i].name) && specials[i].has_axes == has_axis)
            return add_register(p, (struct register_info){specials[i].origin, 64, axis});
    reject(p, "'%.*s' is not declared", name.length, name.text);
}

static uint32_t parse_register(struct parser *p, enum type type) {
    if (at_literal(p))
        return literal_register(p, literal_as(parse_literal(p), type));
    struct token name = expect_word(p);
    uint32_t number = 0;
    if (token_is(name, "_") || find_register(p, name, &number))
        return number;
    return special_register(p, name);
}

static void add_element(struct parser *p, const struct instruction *in) {
    bool source_type_is_second = in->opcode == OP_CVT || in->opcode == OP_SET;
    uint32_t number = parse_register(p, in->types[source_type_is_second]);
    if (p->registers.count == INSTRUCTION_REGISTER_LIMIT)
        reject(p, "too many operands");
    APPEND(p->registers, number);
}

static void add_elements(struct parser *p, const struct instruction *in, const char *closing) {
    if (!token_is(p->token, closing)) {
        do
            add_element(p, in);
        while (take(p, ","));
    }
    expect(p, closing);
}

static int64_t parse_offset(struct parser *p) {
    uint64_t offset = 0;
    while (take(p, "+") || token_is(p->token, "-"))
        offset += parse_literal(p).bits;
    return (int64_t)offset;
}

static struct operand parse_operand(struct parser *p, const struct instruction *in) {
    struct operand operand = {.first = p->registers.count};
    if (take(p, "{")) {
        add_elements(p, in, "}");
    } else if (take(p, "[")) {
        add_element(p, in);
        operand.offset = parse_offset(p);
        if (take(p, ",")) {
            expect(p, "{");
            add_elements(p, in, "}");
        }
        expect(p, "]");
    } else {
        operand.negated = take(p, "!");
        add_element(p, in);
        if (take(p, "|"))
            add_element(p, in);
        if (in->opcode == OP_MOV || in->opcode == OP_CVTA)
            operand.offset = parse_offset(p);
    }
    operand.count = p->registers.count - operand.first;
    if (!operand.count)
        reject(p, "an empty vector");
    return operand;
}

static void parse_branch_target(struct parser *p) {
    APPEND(p->branches, (struct label){expect_word(p), next_pc(p)});
}

/* A call's registers are the addresses of its results, then of its arguments. */
static void parse_call(struct parser *p, struct instruction *in) {
    if (take(p, "(")) {
        add_elements(p, in, ")");
        expect(p, ",");
    }
    struct token name = expect_word(p);
    const struct function *callee = find_function(p, name);
    if (!callee || callee->is_kernel)
        reject(p, "'%.*s' is not a device function; the simulator has no indirect calls",
               name.length, name.text);
    if (take(p, ",")) {
        expect(p, "(");
        add_elements(p, in, ")");
    }
    if (p->registers.count != callee->result_count + callee->parameter_count)
        reject(p, "the call does not match the parameters of '%s'", callee->name);
    EACH (number, p->registers)
        if (p->program->registers.items[*number].origin != ORIGIN_VARIABLE)
            reject(p, "the simulator passes arguments only in .param variables");
    in->target = (uint32_t)(callee - p->program->functions.items);
}

static void parse_operands(struct parser *p, struct instruction *in) {
    if (in->opcode == OP_CALL) {
        parse_call(p, in);
    } else if (in->opcode == OP_BRA) {
        parse_branch_target(p);
    } else if (in->opcode == OP_BRX) {
        in->operands[in->operand_count++] = parse_operand(p, in);
        expect(p, ",");
        parse_branch_target(p);
    } else if (!token_is(p->token, ";")) {
        do {
            if (in->operand_count == MAX_OPERANDS)
                reject(p, "too many operands");
            in->operands[in->operand_count++] = parse_operand(p, in);
        } while (take(p, ","));
    }
}

static const struct register_info *register_of(const struct parser *p, struct operand operand) {
    return &p->program->registers.items[p->registers.items[operand.first]];
}

/* Only a kernel's own parameters stay in the parameter space. */
static void resolve_parameter_space(const struct parser *p, struct instruction *in) {
    const struct program *program = p->program;
    if (in->space != SPACE_PARAM || (in->opcode != OP_LD && in->opcode != OP_ST))
        return;
    const struct register_info *base = register_of(p, in->operands[in->opcode == OP_LD]);
    if (base->origin == ORIGIN_VARIABLE)
        in->space = program->variables.items[base->value].space;
    else if (!program->functions.items[p->function].is_kernel)
        in->space = SPACE_LOCAL;
}

static void check_instruction(struct parser *p, const struct instruction *in) {
    const struct opcode_info *info = &opcode_info[in->opcode];
    const struct program *program = p->program;
    if (in->operand_count < info->operands)
        reject(p, "%s needs %u operands", info->name, info->operands);
    if (in->type_count < (in->opcode == OP_CVT ? 2 : !(info->traits & UNTYPED)))
        reject(p, "%s lacks a type", info->name);
    if (in->type_count > most_types(in))
        reject(p, "the simulator knows no %s with so many types", info->name);
    if (program->target < first_target(in))
        reject(p, "this instruction needs sm_%d or later", first_target(in));
    if (info->traits & HOPPER && (program->target != 90 || program->target_suffix != 'a'))
        reject(p, "%s needs the target sm_90a", info->name);
    if (info->traits & SPECIFIC && !program->target_suffix)
        reject(p, "%s needs an architecture-specific target, such as sm_90a", info->name);
    if (in->opcode == OP_BARRIER && has(in, FLAG_CLUSTER))
        reject(p, "the simulator does not model cluster barriers");
    if (info->traits & RESULT && register_of(p, in->operands[0])->origin != ORIGIN_DECLARED)
        reject(p, "the result must be a register");
}

/* The instruction gets one allocation of its own, for its operands and their registers. */
static void emit(struct parser *p, struct instruction in) {
    if (next_pc(p) == 1 << PC_BITS)
        reject(p, "more than %d instructions", 1 << PC_BITS);
    size_t operand_bytes = in.operand_count * sizeof *in.operands;
    size_t register_bytes = p->registers.count * sizeof *in.registers;
    struct operand *operands = allocate(operand_bytes + register_bytes);
    in.registers = (uint32_t *)(operands + in.operand_count);
    in.register_count = p->registers.count;
    if (operand_bytes)
        memcpy(operands, in.operands, operand_bytes);
    if (register_bytes)
        memcpy(in.registers, p->registers.items, register_bytes);
    in.operands = operands;
    p->registers.count = 0;
    APPEND(p->program->code, in);
}

static struct instruction implied(enum opcode opcode, struct token place) {
    return (struct instruction){.opcode = opcode, .line = place.line, .text = place.text};
}

/* `word` is the mnemonic, or the '@' of a guard. */
static void parse_instruction(struct parser *p, struct token word) {
    struct operand operands[MAX_OPERANDS];
    struct instruction in = {.operands = operands, .line = word.line, .text = word.text};
    if (token_is(word, "@")) {
        in.guard_negated = take(p, "!");
        in.guard = parse_register(p, TYPE_PRED);
        word = expect_word(p);
    }
    const char *unknown = decode_mnemonic(word.text, word.length, &in);
    if (unknown) {
        p->token = word;
        reject(p, "the simulator does not know '%.*s' in %.*s", (int)strcspn(unknown, ". \t\n;"),
               unknown, word.length, word.text);
    }
    parse_operands(p, &in);
    check_instruction(p, &in);
    resolve_parameter_space(p, &in);
    in.result_count = opcode_info[in.opcode].traits & RESULT ? operands[0].count : 0;
    expect(p, ";");
    emit(p, in);
}

/* A jump table is a row of branches, after one that skips them. */
static void parse_branch_table(struct parser *p) {
    uint32_t skip = next_pc(p);
    emit(p, implied(OP_BRA, p->token));
    do {
        struct instruction branch = implied(OP_BRA, p->token);
        parse_branch_target(p);
        emit(p, branch);
    } while (take(p, ","));
    expect(p, ";");
    p->program->code.items[skip].target = next_pc(p);
}

static void parse_statement(struct parser *p) {
    if (*p->token.text != '.') {
        struct token word = token_is(p->token, "@") ? advance(p) : expect_word(p);
        if (take(p, ":"))
            APPEND(p->labels, (struct label){word, next_pc(p)});
        else
            parse_instruction(p, word);
    } else if (token_is(p->token, ".loc")) {
        skip_line(p);
    } else if (take(p, ".pragma")) {
        skip_past(p, ";");
    } else if (take(p, ".branchtargets")) {
        parse_branch_table(p);
    } else if (!parse_declaration(p)) {
        reject(p, "unexpected '%.*s'", p->token.length, p->token.text);
    }
}

/* Gives the scope's branches the scope's labels. Those that find none wait for an outer scope. */
static void resolve_branches(struct parser *p, size_t first_label, size_t first_branch) {
    size_t waiting = first_branch;
    for (size_t i = first_branch; i < p->branches.count; i++) {
        struct label branch = p->branches.items[i];
        size_t j = first_label;
        while (j < p->labels.count && !same_token(p->labels.items[j].token, branch.token))
            j++;
        if (j < p->labels.count)
            p->program->code.items[branch.pc].target = p->labels.items[j].pc;
        else
            p->branches.items[waiting++] = branch;
    }
    p->branches.count = waiting;
    p->labels.count = first_label;
}

/* Returns the closing brace. */
static struct token parse_scope(struct parser *p) {
    size_t names = p->names.count, labels = p->labels.count, branches = p->branches.count;
    if (++p->depth > SCOPE_LIMIT)
        reject(p, "scopes nest more than %d deep", SCOPE_LIMIT);
    expect(p, "{");
    while (!token_is(p->token, "}")) {
        if (token_is(p->token, "{"))
            parse_scope(p);
        else if (!take(p, ";"))
            parse_statement(p);
    }
    resolve_branches(p, labels, branches);
    p->names.count = names;
    p->depth--;
    return advance(p);
}

void parse_body(struct parser *p) {
    emit(p, implied(OP_RET, parse_scope(p)));
    if (p->branches.count) {
        p->token = p->branches.items[0].token;
        reject(p, "no label '%.*s' is in scope", p->token.length, p->token.text);
    }
}
