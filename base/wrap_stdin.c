/* Debian's libjansson.a is built for programs, and names `stdin` in a way that a shared library
 * cannot. Only json_loadf does so, which Kiln never calls, so the linker's --wrap sends it here. */
#include <stdio.h>

FILE *__wrap_stdin;
