#include "test/sim/support.h"

#include <stdio.h>

static void *or_abort(void *memory) {
    if (!memory) {
        fputs("simulator: the host is out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *allocate(size_t size) {
    return or_abort(calloc(1, MAX(size, 1)));
}

char *copy_text(const char *text, size_t length) {
    return memcpy(allocate(length + 1), text, length);
}

void *grow(void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity)
        return items;
    *capacity = MAX(8, 2 * count);
    return or_abort(realloc(items, *capacity * item_size));
}

void message_vadd(struct message *message, const char *format, va_list arguments) {
    size_t room = sizeof message->text - message->length;
    int length = vsnprintf(message->text + message->length, room, format, arguments);
    message->length += MIN((size_t)length, room - 1);
}

void message_add(struct message *message, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    message_vadd(message, format, arguments);
    va_end(arguments);
}
