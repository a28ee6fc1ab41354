/* Safetensors files for tests. */
#ifndef TEST_SUPPORT_WEIGHTS_H
#define TEST_SUPPORT_WEIGHTS_H

#include <stddef.h>

/* In `header`, ' stands for ". Returns `path`. */
const char *weights_write(const char *path, const char *header, const void *data, size_t bytes);

#endif
