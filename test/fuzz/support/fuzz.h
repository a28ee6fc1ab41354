/* What the fuzz targets share. Each file in test/fuzz defines fuzz_one for one kind of input. It is
 * linked with libFuzzer by `make fuzz`, and with replay.c by `make test`.
 *
 * The targets have a stand-in for the LLVM library, which runs the shared passes and makes no code,
 * so nothing that they are fed is ever executed. */
#ifndef TEST_FUZZ_SUPPORT_FUZZ_H
#define TEST_FUZZ_SUPPORT_FUZZ_H

#include "kiln.h"

#include <stdbool.h>

/* Whether the input was accepted all the way through. A NUL follows it, and it may be changed. */
bool fuzz_one(char *input, size_t size);

/* fuzz_one, on a copy. */
bool fuzz_run(const void *input, size_t size);

/* Whether the status is KILN_OK. It aborts on KILN_ERROR_INTERNAL, and on a failure that has no
 * message: no input may cause either. */
bool fuzz_ok(kiln_status status);
/* Aborts on any failure. */
void fuzz_must(kiln_status status);

/* One runtime for the whole process, with no disk cache and no assembler: the CPU, or else sm_90
 * with no device. */
kiln_runtime *fuzz_runtime(kiln_device_kind device);

/* The kernels of test/formats, loaded once. A target uses only one runtime. */
kiln_module *fuzz_samples(kiln_runtime *runtime);

/* The path of a file that holds just these bytes until the next call. */
const char *fuzz_file(const void *bytes, size_t size);

/* Makes up arguments: 16 for a constexpr or a name that starts with "n", and otherwise a buffer at
 * an address that is never used. They last until the next call. */
const kiln_arg *fuzz_arguments(const kiln_kernel *kernel, uint32_t *count);

/* A kiln_writer that appends to a struct text. */
void fuzz_collect(void *text, const void *bytes, uint64_t size);

#endif
