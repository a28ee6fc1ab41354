#include "test/sim/heap.h"

#include <inttypes.h>

#define FIRST_ADDRESS UINT64_C(0x200000000000)
enum {
    GAP = 1 << 20,
    PAGE = 4096,
};

static ARRAY(struct allocation *) allocations; /* by address */
static uint64_t next_address = FIRST_ADDRESS, next_id = 1;

void fill_pattern(void *bytes, size_t size, uint32_t pattern) {
    size_t done = MIN(size, sizeof pattern);
    memcpy(bytes, &pattern, done);
    for (; done < size; done *= 2)
        memcpy((uint8_t *)bytes + done, bytes, MIN(done, size - done));
}

/* How many allocations start at or below `address`. */
static size_t rank_of(uint64_t address) {
    size_t low = 0, high = allocations.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (allocations.items[middle]->address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool has_device_address(enum memory_kind kind) {
    return kind == MEMORY_DEVICE || kind == MEMORY_VARIABLE;
}

struct allocation *heap_allocate(enum memory_kind kind, uint64_t size, int device,
                                 const void *owner, void *host) {
    uint8_t *bytes = host ? host : aligned_alloc(PAGE, round_up(MAX(size, 1), PAGE));
    if (!bytes)
        return NULL;
    struct allocation *allocation = allocate(sizeof *allocation);
    *allocation = (struct allocation){
        .address = has_device_address(kind) ? next_address : (uintptr_t)bytes,
        .size = size,
        .id = next_id++,
        .kind = kind,
        .device = device,
        .owner = owner,
        .bytes = bytes,
    };
    if (has_device_address(kind))
        next_address += round_up(size, GAP) + GAP;
    if (!host)
        heap_fill(allocation, allocation->address, size, POISON);

    size_t rank = rank_of(allocation->address);
    APPEND(allocations, NULL);
    struct allocation **slot = allocations.items + rank;
    memmove(slot + 1, slot, (allocations.count - 1 - rank) * sizeof *slot);
    return *slot = allocation;
}

uint64_t heap_allocate_variable(uint64_t size, int device, const void *owner) {
    struct allocation *allocation = heap_allocate(MEMORY_VARIABLE, size, device, owner, NULL);
    if (!allocation)
        return 0;
    heap_fill(allocation, allocation->address, size, 0);
    return allocation->address;
}

void heap_free(struct allocation *allocation) {
    size_t rank = rank_of(allocation->address);
    struct allocation **after = allocations.items + rank;
    memmove(after - 1, after, (allocations.count-- - rank) * sizeof *after);
    if (allocation->kind != MEMORY_REGISTERED)
        free(allocation->bytes);
    free(allocation);
}

void heap_free_owned(const void *owner) {
    for (size_t i = allocations.count; i-- > 0;)
        if (allocations.items[i]->owner == owner)
            heap_free(allocations.items[i]);
}

struct allocation *heap_find(uint64_t address, uint64_t size) {
    size_t rank = rank_of(address);
    if (rank == 0)
        return NULL;
    struct allocation *allocation = allocations.items[rank - 1];
    uint64_t offset = address - allocation->address;
    return offset < allocation->size && size <= allocation->size - offset ? allocation : NULL;
}

uint8_t *heap_bytes(struct allocation *allocation, uint64_t address) {
    if (allocation->fill_pending)
        fill_pattern(allocation->bytes, allocation->size, allocation->fill);
    allocation->fill_pending = false;
    return allocation->bytes + (address - allocation->address);
}

/* A tuner clears a buffer the size of the L2 cache before every trial, and never reads it. */
void heap_fill(struct allocation *allocation, uint64_t address, uint64_t size, uint32_t pattern) {
    if (size == allocation->size && has_device_address(allocation->kind)) {
        allocation->fill_pending = true;
        allocation->fill = pattern;
    } else {
        fill_pattern(heap_bytes(allocation, address), size, pattern);
    }
}

bool heap_is_device_address(uint64_t address) {
    return address >= FIRST_ADDRESS && address < next_address;
}

void heap_describe(uint64_t address, struct message *message) {
    size_t rank = rank_of(address + GAP / 2);
    const struct allocation *near = rank ? allocations.items[rank - 1] : NULL;
    if (near && address < near->address + near->size + GAP / 2)
        message_add(message, "at offset %" PRId64 " of the %" PRIu64 " bytes at 0x%" PRIx64,
                    (int64_t)(address - near->address), near->size, near->address);
    else if (heap_is_device_address(address))
        message_add(message, "in memory that was freed, or far outside any allocation");
    else
        message_add(message, "in no memory that the device can reach");
}

struct heap_usage heap_usage(int device) {
    struct heap_usage usage = {0};
    EACH (entry, allocations) {
        const struct allocation *allocation = *entry;
        bool on_device = allocation->kind == MEMORY_DEVICE && allocation->device == device;
        if (on_device || (device == ANY_DEVICE && allocation->kind != MEMORY_VARIABLE)) {
            usage.allocations++;
            usage.bytes += allocation->size;
        }
    }
    return usage;
}
