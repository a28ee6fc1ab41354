/* The heap. All of Kiln's own allocations pass through here, so that a test can fail any one of
 * them. Each function returns NULL when memory runs out, and sets the thread's message. */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stddef.h>

/* Zeroed memory for `count` items; never NULL merely because `count` is zero. */
void *heap_alloc(size_t count, size_t size);
/* On failure, `memory` is untouched. Added bytes are not zeroed. */
void *heap_resize(void *memory, size_t count, size_t size);
void *heap_copy(const void *bytes, size_t size);
char *heap_string(const char *string);
void heap_free(void *memory);

#endif
