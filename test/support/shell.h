/* Running commands from a test. They see the build folder as $BUILD, the kiln command as $KILN, and
 * the test's scratch folder as $TMPDIR. */
#ifndef TEST_SUPPORT_SHELL_H
#define TEST_SUPPORT_SHELL_H

#include <jansson.h>

/* Fails the test unless the command exits with `status`. Returns its standard output and error,
 * which last until the next call. */
const char *shell(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fails the test unless the latest command's output holds `text`. */
void shell_printed(const char *text);

/* Skips the test unless the command succeeds, giving `reason`. */
void shell_skip_unless(const char *command, const char *reason);

/* Follows "cc FILE...", to link a host with this build. A sanitizer must be in the host too. */
#if defined(__SANITIZE_ADDRESS__)
#define SHELL_SANITIZER " -fsanitize=address,undefined"
#elif defined(__SANITIZE_THREAD__)
#define SHELL_SANITIZER " -fsanitize=thread"
#else
#define SHELL_SANITIZER ""
#endif
#define SHELL_WITH_KILN SHELL_SANITIZER " -Iinclude $BUILD/lib/libkiln.so.1 -Wl,-rpath,$BUILD/lib"

/* The latest command's lines that are JSON objects, as a list that lasts until the next command. */
json_t *shell_json(void);

/* A path in the scratch folder, which lasts until the next call. */
const char *shell_path(const char *name);
void shell_write(const char *name, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
