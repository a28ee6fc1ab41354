/* The two functions that the driver supplies to kernels: vprintf and __assertfail. */
#include "test/sim/machine/memory.h"

#include <stdio.h>

enum {
    LONGEST_CONVERSION = 32
};

/* Results are numbered before parameters. */
static uint8_t *parameter(struct warp *w, unsigned lane, const struct function *callee,
                          unsigned index) {
    uint32_t address = w->machine->launch->kernel->layout[callee->first_variable + index];
    return local_memory(w, lane) + address;
}

static uint64_t argument(struct warp *w, unsigned lane, const struct function *callee,
                         unsigned index) {
    index += callee->result_count;
    uint64_t size = w->machine->program->variables.items[callee->first_variable + index].size;
    return read_bytes(parameter(w, lane, callee, index), size);
}

static const char *device_string(struct warp *w, unsigned lane, uint64_t address) {
    uint64_t length = 0;
    while (*locate(w, lane, SPACE_GENERIC, address + length, 1, 1).bytes)
        length++;
    return (const char *)locate(w, lane, SPACE_GENERIC, address, length + 1, 1).bytes;
}

/* Arguments lie in a buffer, each aligned to its own size. */
static uint64_t next_argument(struct warp *w, unsigned lane, uint64_t *cursor, unsigned size) {
    *cursor = round_up(*cursor, size) + size;
    return read_bytes(locate(w, lane, SPACE_GENERIC, *cursor - size, size, size).bytes, size);
}

/* Prints the conversion that starts at `format`, and returns its length. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static size_t print_conversion(struct warp *w, unsigned lane, const char *format,
                               uint64_t *cursor) {
    size_t length = 1 + strspn(format + 1, "-+ #0123456789.hlz");
    char letter = format[length], conversion[LONGEST_CONVERSION] = {0};
    if (!letter || length + 2 > sizeof conversion) {
        fwrite(format, 1, length, stdout);
        return length;
    }
    memcpy(conversion, format, ++length);

    if (strchr("aAeEfFgG", letter))
        printf(conversion, double_from_bits(next_argument(w, lane, cursor, 8)));
    else if (letter == 's')
        printf(conversion, device_string(w, lane, next_argument(w, lane, cursor, 8)));
    else if (letter == 'p')
        printf("0x%llx", (unsigned long long)next_argument(w, lane, cursor, 8));
    else if (!strchr("cdiouxX", letter))
        fputs(letter == '%' ? "%" : conversion, stdout);
    else if (strpbrk(conversion, "lz"))
        printf(conversion, (unsigned long long)next_argument(w, lane, cursor, 8));
    else
        printf(conversion, (unsigned)next_argument(w, lane, cursor, 4));
    return length;
}

static void print(struct warp *w, unsigned lane, const struct function *callee) {
    const char *format = device_string(w, lane, argument(w, lane, callee, 0));
    uint64_t cursor = argument(w, lane, callee, 1);
    uint32_t conversions = 0;
    while (*format) {
        if (*format == '%') {
            conversions += format[1] != '%';
            format += print_conversion(w, lane, format, &cursor);
        } else {
            putchar(*format++);
        }
    }
    fflush(stdout);
    if (callee->result_count)
        write_bytes(parameter(w, lane, callee, 0), sizeof conversions, conversions);
}

void run_builtin(struct warp *w, unsigned lane, const struct function *callee) {
    if (callee->builtin == BUILTIN_ASSERTFAIL)
        fault(w, lane, CUDA_ERROR_ASSERT, "%s:%u: assertion failed: %s",
              device_string(w, lane, argument(w, lane, callee, 1)),
              (unsigned)argument(w, lane, callee, 2),
              device_string(w, lane, argument(w, lane, callee, 0)));
    print(w, lane, callee);
}
