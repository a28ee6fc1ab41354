/* Arguments as Python's values, and back. The conversions run inside module_run. */
#ifndef LIB_PYTHON_H
#define LIB_PYTHON_H

#include "codegen/triton/kernel.h"
#include "lib/module.h"

/* Python's value for any argument but memory or raw bytes, for which it raises TypeError. */
struct py_value *arg_to_python(kiln_module *module, const kiln_arg *arg);
/* The reverse, copied into `arena`. A value of no other kind becomes a KILN_ARG_OBJECT if it
 * lasts, and raises TypeError if it is in scratch. An object's text is its name in the kernel's
 * source or from `globals`, and no other object has the same. */
kiln_arg arg_from_python(const kiln_kernel *kernel, struct tl_names globals, struct arena *arena,
                         struct py_value *value);
/* The same for a value that selects nothing: an object's text is its repr. */
kiln_arg arg_for_show(kiln_module *module, struct arena *arena, struct py_value *value);
/* Whether the source gives an object no name, so that no other process can tell what it was. */
bool arg_is_unnamed(const kiln_arg *object);

#endif
