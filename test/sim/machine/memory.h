/* From a lane's address to the host's bytes, with every check on the way. */
#ifndef SIM_MACHINE_MEMORY_H
#define SIM_MACHINE_MEMORY_H

#include "test/sim/machine/machine.h"

struct place {
    enum space space; /* never generic */
    uint64_t address; /* in that space */
    uint8_t *bytes;
};

/* A lane's value of the operand "[base + offset]". */
uint64_t get_address(struct warp *w, unsigned operand, unsigned lane);

/* Faults unless the whole range exists and starts at a multiple of `alignment`. */
struct place locate(struct warp *w, unsigned lane, enum space space, uint64_t address,
                    uint64_t size, uint32_t alignment);

/* The same for an operand that must be in shared memory, named as the instruction says. */
uint32_t locate_shared(struct warp *w, unsigned operand, unsigned lane, uint32_t size,
                       uint32_t alignment);

static inline uint8_t *local_memory(const struct warp *w, unsigned lane) {
    return w->local + (size_t)lane * w->machine->launch->kernel->local_bytes;
}

/* What an atomic or a reducing copy leaves in memory. */
uint64_t combine(struct warp *w, enum mode mode, enum type type, uint64_t old, uint64_t value);

static inline uint64_t read_bytes(const uint8_t *bytes, unsigned size) {
    uint64_t value = 0;
    if (size == 4)
        memcpy(&value, bytes, 4);
    else if (size == 2)
        memcpy(&value, bytes, 2);
    else if (size == 8)
        memcpy(&value, bytes, 8);
    else
        value = *bytes;
    return value;
}

static inline void write_bytes(uint8_t *bytes, unsigned size, uint64_t value) {
    if (size == 4)
        memcpy(bytes, &value, 4);
    else if (size == 2)
        memcpy(bytes, &value, 2);
    else if (size == 8)
        memcpy(bytes, &value, 8);
    else
        *bytes = (uint8_t)value;
}

#endif
