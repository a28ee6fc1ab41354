/* A module's directives, variables and function headers. */
#include "test/sim/ptx/parser.h"

#include "test/sim/heap.h"

#include <ctype.h>

enum {
    REGISTER_LIMIT = 1 << 22
};

uint32_t add_register(struct parser *p, struct register_info info) {
    if (p->program->registers.count == REGISTER_LIMIT)
        reject(p, "more than %d registers", REGISTER_LIMIT);
    APPEND(p->program->registers, info);
    return (uint32_t)p->program->registers.count - 1;
}

/* Whether `token` is the name, or one of its range. */
static bool matches(const struct name *name, struct token token, uint32_t *index) {
    int stem = name->token.length;
    *index = 0;
    if (!name->range)
        return same_token(name->token, token);
    if (token.length <= stem || memcmp(token.text, name->token.text, stem) != 0)
        return false;
    for (int i = stem; i < token.length; i++) {
        if (!isdigit((unsigned char)token.text[i]) || *index >= name->range)
            return false;
        *index = 10 * *index + (token.text[i] - '0');
    }
    return *index < name->range;
}

bool find_register(const struct parser *p, struct token token, uint32_t *number) {
    for (size_t i = p->names.count; i-- > 0;) {
        if (matches(&p->names.items[i], token, number)) {
            *number += p->names.items[i].first_register;
            return true;
        }
    }
    return false;
}

struct function *find_function(const struct parser *p, struct token name) {
    EACH (function, p->program->functions)
        if (token_is(name, function->name))
            return function;
    return NULL;
}

static enum type take_type(struct parser *p) {
    struct token bare = {.text = p->token.text + 1, .length = p->token.length - 1};
    for (enum type type = TYPE_PRED; *p->token.text == '.' && type < TYPE_COUNT; type++) {
        if (token_is(bare, type_info[type].name)) {
            advance(p);
            return type;
        }
    }
    reject(p, "the simulator does not know the type '%.*s'", p->token.length, p->token.text);
}

static void parse_registers(struct parser *p) {
    struct register_info info = {ORIGIN_DECLARED, bits_of(take_type(p)), 0};
    do {
        struct name name = {.token = expect_word(p), .first_register = add_register(p, info)};
        if (take(p, "<")) {
            name.range = parse_count(p);
            expect(p, ">");
        }
        for (uint32_t i = 1; i < name.range; i++)
            add_register(p, info);
        APPEND(p->names, name);
    } while (take(p, ","));
    expect(p, ";");
}

/* "table", "generic(table)" or either plus an offset. */
static uint64_t parse_address_constant(struct parser *p) {
    bool generic = take(p, "generic");
    if (generic)
        expect(p, "(");
    uint32_t number;
    if (!find_register(p, expect_word(p), &number))
        reject(p, "an initialiser may name only an earlier variable");
    const struct program *program = p->program;
    const struct variable *variable =
        &program->variables.items[program->registers.items[number].value];
    uint64_t address = variable->address;
    if (generic) {
        expect(p, ")");
        address += variable->space == SPACE_CONST ? program->constant_bank : 0;
    }
    return address + (take(p, "+") ? parse_literal(p).bits : 0);
}

static void parse_initializer(struct parser *p, enum type type) {
    int depth = 0;
    do {
        while (take(p, "{"))
            depth++;
        uint64_t value =
            at_literal(p) ? literal_as(parse_literal(p), type) : parse_address_constant(p);
        for (unsigned i = 0; i < bytes_of(type); i++)
            APPEND(p->initializer, (uint8_t)(value >> 8 * i));
        while (depth > 0 && take(p, "}"))
            depth--;
    } while (depth > 0 && take(p, ","));
}

static uint64_t allocate_zeroed(struct parser *p, uint64_t size) {
    uint64_t address = heap_allocate_variable(size, p->device, p->program);
    if (!address)
        reject(p, "no memory for the variable");
    return address;
}

/* Gives a global or constant variable its memory and first value. */
static void place_variable(struct parser *p, struct variable *variable) {
    struct program *program = p->program;
    uint64_t home;
    if (variable->space == SPACE_GLOBAL) {
        home = variable->address = allocate_zeroed(p, variable->size);
    } else {
        if (!program->constant_bank)
            program->constant_bank = allocate_zeroed(p, CONSTANT_BANK_BYTES);
        variable->address = round_up(p->constant_bytes, variable->alignment);
        if (variable->address + variable->size > CONSTANT_BANK_BYTES)
            reject(p, "more than %d bytes of constants", CONSTANT_BANK_BYTES);
        p->constant_bytes = (uint32_t)(variable->address + variable->size);
        home = program->constant_bank + variable->address;
    }
    if (p->initializer.count > variable->size)
        reject(p, "too many initialisers");
    if (p->initializer.count)
        memcpy(heap_bytes(heap_find(home, 1), home), p->initializer.items, p->initializer.count);
}

/* What follows the state space: ".align 4 .b8 name[16] = {...}". */
static void parse_variable(struct parser *p, enum space space) {
    uint32_t alignment = take(p, ".align") ? parse_count(p) : 1;
    uint32_t width = take(p, ".v2") ? 2 : take(p, ".v4") ? 4 : 1;
    enum type type = take_type(p);
    if (take(p, ".ptr")) /* what it points to is only a hint */
        while (*p->token.text == '.' || p->token.kind == TOKEN_NUMBER)
            advance(p);
    struct token name = expect_word(p);
    struct variable variable = {.space = space, .size = width * bytes_of(type)};
    variable.alignment = MAX(MAX(alignment, variable.size), 1);
    while (take(p, "[")) {
        variable.is_dynamic = token_is(p->token, "]");
        variable.size *= variable.is_dynamic ? 0 : parse_count(p);
        expect(p, "]");
    }

    p->initializer.count = 0;
    if (take(p, "="))
        parse_initializer(p, type);
    if (variable.is_dynamic)
        variable.size = p->initializer.count;
    if (space == SPACE_GLOBAL || space == SPACE_CONST)
        place_variable(p, &variable);

    struct register_info address = {ORIGIN_VARIABLE, 64, p->program->variables.count};
    APPEND(p->names, (struct name){name, add_register(p, address), 0});
    variable.name = copy_text(name.text, name.length);
    APPEND(p->program->variables, variable);
}

bool parse_declaration(struct parser *p) {
    static const struct {
        const char *directive;
        enum space space;
    } spaces[] = {
        {".global", SPACE_GLOBAL}, {".const", SPACE_CONST}, {".shared", SPACE_SHARED},
        {".local", SPACE_LOCAL},   {".param", SPACE_LOCAL},
    };
    if (p->depth > 0 && take(p, ".reg")) {
        parse_registers(p);
        return true;
    }
    for (size_t i = 0; i < COUNT(spaces); i++) {
        if (take(p, spaces[i].directive)) {
            parse_variable(p, spaces[i].space);
            expect(p, ";");
            return true;
        }
    }
    return false;
}

static uint32_t parse_parameters(struct parser *p, enum space space) {
    uint32_t count = 0;
    if (!take(p, "("))
        return 0;
    for (; !take(p, ")"); count++) {
        if (count)
            expect(p, ",");
        expect(p, ".param");
        parse_variable(p, space);
    }
    return count;
}

static void parse_extent(struct parser *p, uint32_t extent[3]) {
    extent[0] = parse_count(p);
    extent[1] = take(p, ",") ? parse_count(p) : 1;
    extent[2] = take(p, ",") ? parse_count(p) : 1;
}

static void parse_function_directives(struct parser *p, struct function *function) {
    for (;;) {
        if (take(p, ".reqntid"))
            parse_extent(p, function->required_block);
        else if (take(p, ".maxntid"))
            parse_extent(p, function->maximum_block);
        else if (take(p, ".reqnctapercluster"))
            parse_extent(p, function->required_cluster);
        else if (take(p, ".maxnreg"))
            function->maximum_registers = parse_count(p);
        else if (take(p, ".minnctapersm") || take(p, ".maxclusterrank"))
            parse_count(p);
        else if (!take(p, ".noreturn") && !take(p, ".explicitcluster"))
            return;
    }
}

/* A definition takes the place of an earlier declaration, which calls may already name. */
static struct function *enter_function(struct parser *p, struct token name,
                                       struct function header) {
    struct function *function = find_function(p, name);
    if (function && function->is_defined)
        reject(p, "'%s' is already defined", function->name);
    if (function) {
        header.name = function->name;
        *function = header;
        return function;
    }
    header.name = copy_text(name.text, name.length);
    APPEND(p->program->functions, header);
    return &p->program->functions.items[p->program->functions.count - 1];
}

static void parse_function(struct parser *p, bool is_kernel) {
    struct program *program = p->program;
    size_t outer_names = p->names.count;
    struct function header = {.is_kernel = is_kernel, .first_variable = program->variables.count};
    header.result_count = parse_parameters(p, SPACE_LOCAL);
    struct token name = expect_word(p);
    header.parameter_count = parse_parameters(p, is_kernel ? SPACE_PARAM : SPACE_LOCAL);
    header.return_register = add_register(p, (struct register_info){ORIGIN_DECLARED, 32, 0});
    parse_function_directives(p, &header);

    struct function *function = enter_function(p, name, header);
    if (take(p, ";")) {
        if (token_is(name, "vprintf") && header.parameter_count == 2)
            function->builtin = BUILTIN_VPRINTF;
        if (token_is(name, "__assertfail") && header.parameter_count == 5)
            function->builtin = BUILTIN_ASSERTFAIL;
    } else {
        p->function = (uint32_t)(function - program->functions.items);
        function->is_defined = true;
        function->start = program->code.count;
        parse_body(p);
        function->end = program->code.count;
    }
    p->names.count = outer_names;
}

static void parse_header(struct parser *p) {
    struct program *program = p->program;
    expect(p, ".version");
    struct literal version = parse_literal(p);
    program->version = (int)MIN(10 * double_from_bits(version.bits) + 0.5, 1000);
    if (program->version > NEWEST_PTX) {
        p->status = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
        reject(p, "the driver knows PTX up to %d.%d", NEWEST_PTX / 10, NEWEST_PTX % 10);
    }

    expect(p, ".target");
    struct token target = expect_word(p);
    if (strncmp(target.text, "sm_", 3) != 0)
        reject(p, "unknown target");
    char *suffix;
    program->target = (int)strtol(target.text + 3, &suffix, 10);
    program->target_suffix = suffix < target.text + target.length ? *suffix : '\0';
    while (take(p, ","))
        expect_word(p);
    expect(p, ".address_size");
    expect(p, "64");
}

static void parse_module(struct parser *p) {
    add_register(p, (struct register_info){ORIGIN_DECLARED, 64, 0}); /* the sink */
    advance(p);
    parse_header(p);
    while (p->token.kind != TOKEN_END) {
        if (take(p, ".visible") || take(p, ".extern") || take(p, ".weak") || take(p, ".common"))
            continue;
        if (token_is(p->token, ".file"))
            skip_line(p);
        else if (take(p, ".section"))
            skip_past(p, "}");
        else if (take(p, ".pragma"))
            skip_past(p, ";");
        else if (take(p, ".entry"))
            parse_function(p, true);
        else if (take(p, ".func"))
            parse_function(p, false);
        else if (!parse_declaration(p))
            reject(p, "unexpected '%.*s'", p->token.length, p->token.text);
    }
    lay_out_kernels(p);
}

static CUresult parse_protected(struct parser *p) {
    if (setjmp(p->escape))
        return p->status;
    parse_module(p);
    return CUDA_SUCCESS;
}

CUresult program_parse(const char *source, int device, struct program **out,
                       struct message *error) {
    struct program *program = allocate(sizeof *program);
    program->source = copy_text(source, strlen(source));
    struct parser parser = {
        .program = program,
        .device = device,
        .token = {.text = program->source, .line = 1},
        .error = error,
        .status = CUDA_ERROR_INVALID_PTX,
    };
    CUresult status = parse_protected(&parser);
    free(parser.names.items);
    free(parser.labels.items);
    free(parser.branches.items);
    free(parser.registers.items);
    free(parser.initializer.items);
    if (status)
        program_free(program);
    *out = status ? NULL : program;
    return status;
}

void program_free(struct program *program) {
    heap_free_owned(program);
    EACH (in, program->code)
        free(in->operands);
    EACH (variable, program->variables)
        free(variable->name);
    EACH (function, program->functions) {
        free(function->name);
        free(function->layout);
    }
    free(program->code.items);
    free(program->registers.items);
    free(program->variables.items);
    free(program->functions.items);
    free(program->source);
    free(program);
}

void program_quote(const struct program *program, uint32_t pc, struct message *message) {
    enum {
        LONGEST = 160
    };
    const struct instruction *in = &program->code.items[pc];
    size_t length = strcspn(in->text, ";\n");
    message_add(message, "line %u: ", in->line);
    for (size_t i = 0; i < MIN(length, LONGEST); i++) {
        bool blank = isblank((unsigned char)in->text[i]);
        if (!blank || !isblank((unsigned char)in->text[i + 1]))
            message_add(message, "%c", blank ? ' ' : in->text[i]);
    }
    if (length > LONGEST)
        message_add(message, "...");
}
