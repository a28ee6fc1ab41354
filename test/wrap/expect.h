/* For the hosts that test/api/wrap.c builds against generated code. */
#ifndef TEST_WRAP_EXPECT_H
#define TEST_WRAP_EXPECT_H

#include <kiln.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            printf("%s:%d: %s is false. %s\n", __FILE__, __LINE__, #condition, kiln_last_error()); \
            exit(EXIT_FAILURE);                                                                    \
        }                                                                                          \
    } while (0)

#define OK(call) EXPECT((call) == KILN_OK)

/* Whether the device's memory starts with these values. */
#define HOLDS(runtime, stream, memory, type, ...) \
    holds(runtime, stream, memory, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static inline int holds(kiln_runtime *runtime, kiln_stream stream, const void *memory,
                        const void *wanted, size_t bytes) {
    char got[256];
    OK(kiln_copy(runtime, stream, got, memory, bytes));
    return memcmp(got, wanted, bytes) == 0;
}

#endif
