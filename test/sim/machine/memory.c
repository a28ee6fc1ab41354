/* Address spaces, loads, stores and atomics. */
#include "test/sim/machine/memory.h"

#include "test/sim/machine/race.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_VECTOR = 8,
    WINDOW_SHIFT = 56, /* a generic address names the shared, local or parameter space up here */
};

static const char *const space_names[] = {
    [SPACE_GLOBAL] = "global",  [SPACE_SHARED] = "shared",   [SPACE_LOCAL] = "local",
    [SPACE_CONST] = "constant", [SPACE_PARAM] = "parameter",
};

/* The generic address of a space's address 0. */
static uint64_t window_of(const struct warp *w, enum space space) {
    if (space == SPACE_CONST)
        return w->machine->program->constant_bank;
    return space == SPACE_GLOBAL ? 0 : (uint64_t)space << WINDOW_SHIFT;
}

static enum space space_of(uint64_t generic) {
    uint64_t window = generic >> WINDOW_SHIFT;
    bool named = window == SPACE_SHARED || window == SPACE_LOCAL || window == SPACE_PARAM;
    return named ? (enum space)window : SPACE_GLOBAL;
}

uint64_t get_address(struct warp *w, unsigned operand, unsigned lane) {
    uint32_t base = register_of(w, operand, 0);
    return (w->registers[base][lane] + w->in->operands[operand].offset) &
           low_bits(width_of(w, base));
}

static uint8_t *find_global(struct machine *machine, uint64_t address, uint64_t size) {
    struct allocation *recent = machine->recent;
    if (recent && size <= recent->size && address - recent->address <= recent->size - size)
        return recent->bytes + (address - recent->address);
    struct allocation *found = heap_find(address, size);
    bool private = found && (found->kind == MEMORY_DEVICE || found->kind == MEMORY_VARIABLE);
    if (!found || (private && found->device != machine->launch->device))
        return NULL;
    machine->recent = found;
    return heap_bytes(found, address);
}

static uint8_t *find_within(uint8_t *base, uint64_t first, uint64_t end, uint64_t address,
                            uint64_t size) {
    return address >= first && address <= end && size <= end - address ? base + address : NULL;
}

static uint8_t *find(struct warp *w, unsigned lane, enum space space, uint64_t address,
                     uint64_t size) {
    struct machine *machine = w->machine;
    const struct launch *launch = machine->launch;
    switch (space) {
    case SPACE_SHARED:
        return find_within(w->block->shared, SHARED_BASE, machine->shared_end, address, size);
    case SPACE_LOCAL:
        return find_within(local_memory(w, lane), 0, launch->kernel->local_bytes, address, size);
    case SPACE_PARAM:
        return find_within(launch->parameters, 0, launch->kernel->parameter_bytes, address, size);
    case SPACE_CONST:
        return find_global(machine, window_of(w, space) + address, size);
    default:
        return find_global(machine, address, size);
    }
}

static _Noreturn void report_stray(struct warp *w, unsigned lane, struct place place,
                                   uint64_t size) {
    struct message where = {0};
    if (place.space == SPACE_SHARED)
        message_add(&where, "at offset %" PRId64 " of the block's %u bytes",
                    (int64_t)place.address - SHARED_BASE, w->machine->shared_end - SHARED_BASE);
    else if (place.space != SPACE_GLOBAL)
        message_add(&where, "past the end of that space");
    else if (heap_find(place.address, size))
        message_add(&where, "in the memory of another device");
    else
        heap_describe(place.address, &where);
    fault(w, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
          "out of bounds: %" PRIu64 " bytes at %s address 0x%" PRIx64 ", %s", size,
          space_names[place.space], place.address, where.text);
}

struct place locate(struct warp *w, unsigned lane, enum space space, uint64_t address,
                    uint64_t size, uint32_t alignment) {
    if (space == SPACE_GENERIC) {
        space = space_of(address);
        address -= window_of(w, space);
    }
    struct place place = {space, address, find(w, lane, space, address, size)};
    if (!place.bytes)
        report_stray(w, lane, place, size);
    if (address & (alignment - 1))
        fault(w, lane, CUDA_ERROR_MISALIGNED_ADDRESS,
              "misaligned: %s address 0x%" PRIx64 " is not a multiple of %u", space_names[space],
              address, alignment);
    return place;
}

uint32_t locate_shared(struct warp *w, unsigned operand, unsigned lane, uint32_t size,
                       uint32_t alignment) {
    enum space space = w->in->space == SPACE_GENERIC ? SPACE_GENERIC : SPACE_SHARED;
    struct place place = locate(w, lane, space, get_address(w, operand, lane), size, alignment);
    if (place.space != SPACE_SHARED)
        fault(w, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "0x%" PRIx64 " is not in shared memory",
              place.address);
    return (uint32_t)place.address;
}

void run_convert_address(struct warp *w, const struct instruction *in) {
    uint64_t out[LANES], window = window_of(w, in->space);
    ALL (lane)
        out[lane] = get_address(w, 1, lane) + (has(in, FLAG_TO) ? -window : window);
    put(w, out);
}

void run_test_space(struct warp *w, const struct instruction *in) {
    const uint64_t *addresses = get(w, 1);
    uint32_t inside = 0;
    ALL (lane) {
        bool constant = addresses[lane] - window_of(w, SPACE_CONST) < CONSTANT_BANK_BYTES;
        inside |= (uint32_t)((constant ? SPACE_CONST : space_of(addresses[lane])) == in->space)
                  << lane;
    }
    put_predicate(w, 0, inside);
}

/* A policy only steers the caches, so any value will do. */
void run_create_policy(struct warp *w, const struct instruction *in) {
    (void)in;
    put_uniform(w, 0);
}

static bool acquires(const struct instruction *in) {
    return has(in, FLAG_ACQUIRE) || has(in, FLAG_ACQ_REL);
}

static bool releases(const struct instruction *in) {
    return has(in, FLAG_RELEASE) || has(in, FLAG_ACQ_REL);
}

static bool is_strong(const struct instruction *in) {
    return has(in, FLAG_VOLATILE) || has(in, FLAG_RELAXED) || acquires(in) || releases(in);
}

/* One instruction's walk over its lanes' places. */
struct access {
    unsigned element, size; /* in bytes */
    const uint64_t *bases;
    uint64_t offset, mask;
    uint64_t sector; /* the last one touched */
};

static struct access begin_access(struct warp *w, unsigned address_operand, unsigned data_operand) {
    const struct instruction *in = w->in;
    uint32_t base = register_of(w, address_operand, 0);
    register_of(w, data_operand, in->vector - 1);
    if (in->operands[data_operand].count != in->vector || !bytes_of(in->types[0]))
        unsupported(w, "the operands do not match the type");
    return (struct access){
        .element = bytes_of(in->types[0]),
        .size = in->vector * bytes_of(in->types[0]),
        .bases = w->registers[base],
        .offset = in->operands[address_operand].offset,
        .mask = low_bits(width_of(w, base)),
    };
}

static inline struct place next_place(struct warp *w, struct access *access, unsigned lane) {
    uint64_t address = (access->bases[lane] + access->offset) & access->mask;
    struct place place = locate(w, lane, w->in->space, address, access->size, access->size);
    if (place.space == SPACE_GLOBAL) {
        w->machine->sectors += address / SECTOR_BYTES != access->sector;
        access->sector = address / SECTOR_BYTES;
    }
    return place;
}

static void read_place(struct warp *w, unsigned lane, struct place place, unsigned size,
                       bool strong) {
    if (place.space == SPACE_SHARED) {
        race_read(w, lane, place.address, size, strong);
        if (acquires(w->in))
            acquire(w, atomic_clock(w->block));
    }
    if (strong)
        note_poll(w, place.address);
    else if (place.space == SPACE_GLOBAL)
        w->machine->progressed = true;
}

static void write_place(struct warp *w, unsigned lane, struct place place, const uint8_t *data,
                        unsigned size, bool strong) {
    if (place.space == SPACE_CONST || place.space == SPACE_PARAM)
        fault(w, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "a write to %s memory",
              space_names[place.space]);
    if (place.space == SPACE_SHARED) {
        race_write(w, lane, place.address, size, strong, data);
        if (releases(w->in))
            release(w, atomic_clock(w->block));
    }
    if (strong ? memcmp(place.bytes, data, size) != 0 : place.space == SPACE_GLOBAL)
        w->machine->progressed = true;
    memcpy(place.bytes, data, size);
}

void run_load(struct warp *w, const struct instruction *in) {
    struct access access = begin_access(w, 1, 0);
    bool strong = is_strong(in);
    uint64_t out[MAX_VECTOR][LANES];
    EACH_LANE (lane, w->active) {
        struct place place = next_place(w, &access, lane);
        read_place(w, lane, place, access.size, strong);
        for (unsigned i = 0; i < in->vector; i++)
            out[i][lane] = read_bytes(place.bytes + i * access.element, access.element);
    }
    for (unsigned i = 0; i < in->vector; i++) {
        if (is_signed(in->types[0])) {
            EACH_LANE (lane, w->active)
                out[i][lane] = extend(out[i][lane], in->types[0]);
        }
        put_element(w, i, out[i]);
    }
}

void run_store(struct warp *w, const struct instruction *in) {
    struct access access = begin_access(w, 0, 1);
    bool strong = is_strong(in);
    const uint32_t *sources = in->registers + in->operands[1].first;
    EACH_LANE (lane, w->active) {
        uint8_t data[MAX_VECTOR * sizeof(uint64_t)];
        for (unsigned i = 0; i < in->vector; i++)
            write_bytes(data + i * access.element, access.element, w->registers[sources[i]][lane]);
        write_place(w, lane, next_place(w, &access, lane), data, access.size, strong);
    }
}

/* An atomic addition of f32 flushes subnormal inputs and results. */
static double flushed(double value, enum type type) {
    return type == TYPE_F32 && fabs(value) < float_smallest_normal(type) ? copysign(0, value)
                                                                         : value;
}

static uint64_t combine_floats(struct warp *w, enum mode mode, enum type type, uint64_t old,
                               uint64_t value) {
    double a = flushed(float_decode(old, type), type), b = flushed(float_decode(value, type), type);
    if (mode != MODE_ADD && mode != MODE_MIN && mode != MODE_MAX)
        unsupported(w, "no such operation on floats");
    double result = mode == MODE_ADD ? a + b : mode == MODE_MIN ? fmin(a, b) : fmax(a, b);
    return float_encode(flushed(result, type), type, ROUND_EVEN);
}

uint64_t combine(struct warp *w, enum mode mode, enum type type, uint64_t old, uint64_t value) {
    enum type element = element_of(type);
    unsigned half = bits_of(element);
    if (element != type)
        return (combine(w, mode, element, old, value) & low_bits(half)) |
               combine(w, mode, element, old >> half, value >> half) << half;
    if (is_float(type))
        return combine_floats(w, mode, type, old, value);

    old = extend(old, type);
    value = extend(value, type);
    bool less = is_signed(type) ? (int64_t)old < (int64_t)value : old < value;
    switch (mode) {
    case MODE_ADD:
        return old + value;
    case MODE_MIN:
        return less ? old : value;
    case MODE_MAX:
        return less ? value : old;
    case MODE_INC:
        return less ? old + 1 : 0;
    case MODE_DEC:
        return old == 0 || old > value ? value : old - 1;
    case MODE_AND:
        return old & value;
    case MODE_OR:
        return old | value;
    case MODE_XOR:
        return old ^ value;
    case MODE_EXCH:
        return value;
    default:
        unsupported(w, "no such operation");
    }
}

void run_atomic(struct warp *w, const struct instruction *in) {
    unsigned address = in->opcode == OP_ATOM, source = address + 1;
    struct access access = begin_access(w, address, source);
    enum type type = in->types[0];
    uint64_t olds[MAX_VECTOR][LANES];
    EACH_LANE (lane, w->active) {
        struct place place = next_place(w, &access, lane);
        if (place.space == SPACE_LOCAL)
            fault(w, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "an atomic on local memory");
        read_place(w, lane, place, access.size, true);
        uint8_t data[MAX_VECTOR * sizeof(uint64_t)];
        for (unsigned i = 0; i < in->vector; i++) {
            uint64_t old = read_bytes(place.bytes + i * access.element, access.element);
            uint64_t value = get_element(w, source, i)[lane];
            if (in->mode == MODE_CAS)
                value = old == extend(value, type) ? get(w, source + 1)[lane] : old;
            else
                value = combine(w, in->mode, type, old, value);
            write_bytes(data + i * access.element, access.element, value);
            olds[i][lane] = old;
        }
        write_place(w, lane, place, data, access.size, true);
    }
    for (unsigned i = 0; in->opcode == OP_ATOM && i < in->vector; i++)
        put_element(w, i, olds[i]);
}
