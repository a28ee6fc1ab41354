/* Libraries that Kiln opens only when it needs them. None is ever closed, so opening one again is
 * quick, and what it gave stays valid. */
#ifndef BASE_LIBRARY_H
#define BASE_LIBRARY_H

#include "base/error.h"

struct import {
    const char *name;
    void *pointer; /* the address of a pointer to a function */
};

/* Fills each import, up to one with no name. Any failure is KILN_ERROR_DRIVER. */
kiln_status library_open(const char *path, const struct import *imports);

/* Makes the host's dlclose leave Kiln itself where it is. */
void library_stay_loaded(void);

#endif
