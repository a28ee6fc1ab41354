#include "test/support/shell.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include <cmocka.h>

static char *output;
static json_t *objects;

const char *shell(int status, const char *format, ...) {
    char *command, *script;
    va_list arguments;
    va_start(arguments, format);
    assert_true(vasprintf(&command, format, arguments) >= 0);
    va_end(arguments);
    assert_true(
        asprintf(&script, "BUILD=$KILN_TEST_BUILD; KILN=$BUILD/kiln; exec 2>&1; %s", command) >= 0);

    FILE *pipe = popen(script, "r");
    assert_non_null(pipe);
    size_t size;
    free(output);
    FILE *copy = open_memstream(&output, &size);
    for (int byte; (byte = getc(pipe)) != EOF;)
        putc(byte, copy);
    fclose(copy);
    int result = pclose(pipe);
    if (!WIFEXITED(result) || WEXITSTATUS(result) != status)
        fail_msg("%s\nexited with %d, not %d:\n%s", command, WEXITSTATUS(result), status, output);
    free(command);
    free(script);
    return output;
}

void shell_printed(const char *text) {
    if (!strstr(output, text))
        fail_msg("there is no '%s' in:\n%s", text, output);
}

void shell_skip_unless(const char *command, const char *reason) {
    if (*shell(0, "{ %s; } >/dev/null 2>&1 || echo no", command)) {
        print_message("%s\n", reason);
        skip();
    }
}

json_t *shell_json(void) {
    json_decref(objects);
    objects = json_array();
    for (const char *line = output; *line; line += strspn(line, "\n")) {
        size_t length = strcspn(line, "\n");
        if (*line == '{' && json_array_append_new(objects, json_loadb(line, length, 0, NULL)) != 0)
            fail_msg("this is not JSON: %.*s", (int)length, line);
        line += length;
    }
    return objects;
}

const char *shell_path(const char *name) {
    static char path[PATH_MAX];
    assert_non_null(getenv("TMPDIR"));
    snprintf(path, sizeof path, "%s/%s", getenv("TMPDIR"), name);
    return path;
}

void shell_write(const char *name, const char *format, ...) {
    FILE *file = fopen(shell_path(name), "w");
    assert_non_null(file);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    assert_int_equal(fclose(file), 0);
}
