#include "test/support/weights.h"

#include "test/support/host.h"

#include <stdio.h>
#include <string.h>

const char *weights_write(const char *path, const char *header, const void *data, size_t bytes) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    uint64_t length = strlen(header);
    fwrite(&length, sizeof length, 1, file);
    for (const char *c = header; *c; c++)
        putc(*c == '\'' ? '"' : *c, file);
    fwrite(data, 1, bytes, file);
    assert_int_equal(fclose(file), 0);
    return path;
}
