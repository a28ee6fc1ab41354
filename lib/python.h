/* Arguments as Python's values, and back. Both run inside module_run. */
#ifndef LIB_PYTHON_H
#define LIB_PYTHON_H

#include "lib/module.h"

/* Python's value for any argument but memory or raw bytes, for which it raises TypeError. */
struct py_value *arg_to_python(kiln_module *module, const kiln_arg *arg);
/* The reverse, copied into `arena`. A value of no other kind becomes a KILN_ARG_OBJECT if it
 * lasts, and raises TypeError if it is in scratch. */
kiln_arg arg_from_python(kiln_module *module, struct arena *arena, struct py_value *value);

#endif
