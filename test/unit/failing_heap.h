/* A stand-in for base/heap.c, which counts its blocks and can fail any one allocation. */
#ifndef TEST_UNIT_FAILING_HEAP_H
#define TEST_UNIT_FAILING_HEAP_H

#include "base/error.h"
#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

static _Atomic long allocations_before_failure = -1, live_blocks;

void *heap_resize(void *memory, size_t count, size_t size) {
    if (allocations_before_failure-- == 0) {
        error_no_memory();
        return NULL;
    }
    live_blocks += !memory;
    return realloc(memory, count * size + 1);
}

void *heap_alloc(size_t count, size_t size) {
    void *memory = heap_resize(NULL, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void *heap_copy(const void *bytes, size_t size) {
    void *memory = heap_resize(NULL, size, 1);
    return memory ? memcpy(memory, bytes, size) : NULL;
}

char *heap_string(const char *string) {
    return heap_copy(string, strlen(string) + 1);
}

void heap_free(void *memory) {
    live_blocks -= memory != NULL;
    free(memory);
}

#endif
