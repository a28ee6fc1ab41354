/* What a running kernel calls for device_assert and device_print. */
#ifndef CODEGEN_CPU_REPORT_H
#define CODEGEN_CPU_REPORT_H

#include "codegen/backend.h"

void cpu_report_assert(struct assert_mailbox *mailbox, uint32_t site, const uint32_t program[3]);

/* One operand of a print. It is a constant in the kernel's object file, so it holds no pointer. */
struct print_layout {
    struct ir_type type; /* with no elem, if the print has no operands */
    uint8_t hexadecimal;
};

/* Writes a line to standard output for each element. */
void cpu_print_tile(const uint32_t program[3], const char *text, const struct print_layout *layout,
                    const void *elements);

#endif
