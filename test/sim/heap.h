/* The memory that kernels can reach.
 *
 * Device allocations get addresses that mean nothing on the host, lie far apart and are never used
 * again, so a host that follows one crashes and a kernel that strays from one is caught. Pinned and
 * managed memory has the same address on both sides. The driver's lock guards all of it. */
#ifndef SIM_HEAP_H
#define SIM_HEAP_H

#include "test/sim/support.h"

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_VARIABLE, /* of a module */
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED, /* the host's own, pinned later */
};

struct allocation {
    uint64_t address, size, id;
    enum memory_kind kind;
    int device;
    const void *owner; /* a context or a module */
    uint8_t *bytes;
    bool fill_pending; /* the bytes stand for `fill`, repeated, until someone looks */
    uint32_t fill;
};

/* `host` is the memory to register, and otherwise NULL. New memory is full of poison. */
struct allocation *heap_allocate(enum memory_kind kind, uint64_t size, int device,
                                 const void *owner, void *host);

/* The address of new, zeroed memory for the driver's own use, or 0. */
uint64_t heap_allocate_variable(uint64_t size, int device, const void *owner);

void heap_free(struct allocation *allocation);
void heap_free_owned(const void *owner);

/* The allocation that holds all of the range, or NULL. */
struct allocation *heap_find(uint64_t address, uint64_t size);

/* Where the host keeps the byte at `address`, which is inside the allocation. */
uint8_t *heap_bytes(struct allocation *allocation, uint64_t address);

/* Repeats a four-byte pattern, whose period divides the alignment of `address`, over the range. */
void heap_fill(struct allocation *allocation, uint64_t address, uint64_t size, uint32_t pattern);

/* Says where a stray address lies in relation to the nearest allocation. */
void heap_describe(uint64_t address, struct message *message);

/* Whether the address is, or once was, a device allocation's. */
bool heap_is_device_address(uint64_t address);

struct heap_usage {
    uint64_t allocations, bytes;
};

/* What the host has allocated on one device, or with ANY_DEVICE everywhere, pinned memory too. */
enum {
    ANY_DEVICE = -1
};
struct heap_usage heap_usage(int device);

/* Uninitialised memory and registers read as this: a NaN in every format, and a wild index. */
#define POISON UINT32_C(0x7fff7fff)
void fill_pattern(void *bytes, size_t size, uint32_t pattern);

#endif
