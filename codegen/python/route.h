/* Routes: names for objects, which say how each is reached from a module's source.
 *
 *     MODES['fast'][0]            a global of the module, and items of it
 *     Kind.ONE                    an attribute
 *     outer.<inner.NAME>          what a name means inside a function
 *     outer.<default BLOCK>       a parameter's default
 *
 * A route leads to one object, and to the same one in every process that runs the same source. Of
 * several routes to an object, the first that is found is kept. Bundles store routes, so neither
 * their spelling nor the order of the search may change. */
#ifndef CODEGEN_PYTHON_ROUTE_H
#define CODEGEN_PYTHON_ROUTE_H

#include "codegen/python/eval.h"

/* These all need a run whose values last. */
struct py_routes *py_new_routes(struct py *py, struct py_module *module);
/* Gives routes to a value, which may be NULL, and to all that can be reached from it. */
void py_add_routes(struct py *py, struct py_routes *routes, struct py_value *value,
                   const char *route);
/* Separate routes, for all that a global's dotted name leads to. `routes` only remembers them. */
const struct py_routes *py_routes_from(struct py *py, struct py_routes *routes, const char *name);
/* NULL if the value has none. */
const char *py_route_of(const struct py_routes *routes, const struct py_value *value);
/* Whether a global's name is a route to the value. */
bool py_is_global(struct py *py, struct py_module *module, const char *name,
                  const struct py_value *value);

#endif
