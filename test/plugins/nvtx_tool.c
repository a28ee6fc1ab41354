/* Stands in for Nsight Systems: it attaches as NVTX tools do, and prints each range. */
#include <stdint.h>
#include <stdio.h>

typedef void (*function)(void);

struct callbacks {
    size_t size;
    int (*get_module_table)(int module, function ***table, unsigned *size);
};

static int push(const char *name) {
    return printf("push %s\n", name);
}

static int pop(void) {
    return printf("pop\n");
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(const void *(*get)(uint32_t));

int InitializeInjectionNvtx2(const void *(*get)(uint32_t)) {
    const struct callbacks *callbacks = get(1);
    function **table;
    unsigned size;
    if (callbacks->size < sizeof *callbacks || !callbacks->get_module_table(1, &table, &size) ||
        size <= 11)
        return 0;
    *table[9] = (function)push;
    *table[11] = (function)pop;
    return 1;
}
