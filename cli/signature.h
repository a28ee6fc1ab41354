/* The types of a launch's arguments, as the command line spells them: "*fp32, i32:16, 64". */
#ifndef CLI_SIGNATURE_H
#define CLI_SIGNATURE_H

#include <kiln.h>

#include <stdbool.h>

/* Each argument is a constant, or a sample that stands for every value of its type. */
struct signature {
    kiln_arg *args;
    uint32_t count;
    char *text;      /* what the strings point into */
    int64_t *blocks; /* and the descriptors */
};

/* False, with problem() set, on failure. Free the signature either way. */
bool signature_parse(struct signature *signature, const kiln_kernel *kernel, const char *text);
void signature_free(struct signature *signature);

/* For free(): the kernel's own declarations, as far as the first parameter that has no type
 * and no default. */
char *signature_declared(const kiln_kernel *kernel);

/* The parameter that takes a launch's argument at `slot`, or NULL. */
const kiln_parameter *parameter_at(const kiln_kernel *kernel, uint32_t slot);

static inline bool is_sample(const kiln_arg *arg) {
    return arg->dtype && arg->kind != KILN_ARG_DTYPE;
}

#endif
