/* The runtime and the modules that the command line asks for. Failures set problem(). */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/options.h"

#include <kiln.h>

/* Where a buffer is said to be when a kernel is only compiled. */
#define PRETEND_ADDRESS 0x100000

/* Whether a call to the library did; if not, its message becomes problem(). */
bool succeeded(kiln_status status);

/* Whether any call so far has failed in a way that may have harmed the device or the process. */
bool session_is_spoiled(void);

/* Exits if --device is misspelt. With `launches` false, no GPU or driver is needed or opened. */
kiln_runtime_options session_options(const struct options *options, bool launches);
bool session_open(const struct options *options, bool launches, kiln_runtime **runtime);
bool session_load(const struct options *options, kiln_runtime *runtime, const char *path,
                  kiln_module **module);

/* The options that session_load uses: those of --define and --path. */
kiln_module_options session_module_options(const struct options *options, const char *path);
void free_module_options(const kiln_module_options *wanted);

#define QUOTES "'\""

/* Reads True, False, None, a number, a type such as tl.float16, or a string, from which it cuts any
 * quotes. False for what only looks like one of the others, such as `false`. */
bool parse_constant(char *text, kiln_arg *value);

#endif
