/* What every part of the simulator needs. It shares nothing with the library that it tests. */
#ifndef SIM_SUPPORT_H
#define SIM_SUPPORT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Zeroed memory, released with free. The simulator aborts when the host has none left. */
void *allocate(size_t size);
char *copy_text(const char *text, size_t length);

/* A growing array, empty when zeroed. Its items are released with free. */
#define ARRAY(type)             \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }
#define APPEND(array, ...)                                                                         \
    ((array).items = grow((array).items, (array).count, &(array).capacity, sizeof *(array).items), \
     (array).items[(array).count] = (__VA_ARGS__), (void)(array).count++)
#define EACH(item, array) \
    for (__auto_type item = (array).items; item && item < (array).items + (array).count; item++)
void *grow(void *items, size_t count, size_t *capacity, size_t item_size);

/* A report under construction. What does not fit is dropped. */
struct message {
    size_t length;
    char text[4096];
};
void message_add(struct message *message, const char *format, ...) PRINTF(2, 3);
void message_vadd(struct message *message, const char *format, va_list arguments) PRINTF(2, 0);

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

static inline uint64_t low_bits(unsigned count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline uint64_t volume(const uint32_t extent[3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

#endif
