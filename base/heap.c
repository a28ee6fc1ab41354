#include "base/heap.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

static void *checked(void *memory) {
    if (!memory)
        error_no_memory();
    return memory;
}

void *heap_alloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *heap_resize(void *memory, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        return checked(NULL);
    return checked(realloc(memory, bytes ? bytes : 1));
}

void *heap_copy(const void *bytes, size_t size) {
    void *copy = heap_resize(NULL, size, 1);
    if (copy && size)
        memcpy(copy, bytes, size);
    return copy;
}

char *heap_string(const char *string) {
    return heap_copy(string, strlen(string) + 1);
}

void heap_free(void *memory) {
    free(memory);
}
