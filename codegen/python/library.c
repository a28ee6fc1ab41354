/* The standard modules. Most are written in Python, and cost nothing until they are used. */
#include "base/embedded.h"
#include "codegen/python/module.h"

/* The files below library/. Each is the module that its path names. */
extern const struct embedded_file py_library_files[];

/* Python has these, so importing one must succeed even though its members are unknown. */
static const char unknown_standard_modules[] =
    " __future__ argparse array ast asyncio atexit base64 bisect bz2 cmath codecs concurrent "
    "configparser contextvars csv datetime decimal difflib dis errno fcntl fnmatch "
    "fractions gc getpass glob gzip hashlib heapq http io json keyword linecache locale lzma mmap "
    "multiprocessing numbers pathlib pickle pkgutil pprint queue random resource secrets "
    "select shlex shutil signal site socket sqlite3 statistics string struct subprocess sysconfig "
    "tarfile tempfile textwrap time timeit tokenize tomllib traceback unicodedata unittest urllib "
    "uuid weakref xml zipfile zlib ";

bool py_is_standard_module(const char *name) {
    size_t length = strlen(name);
    for (const char *at = unknown_standard_modules; length && (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

static struct py_value *builtin_member(struct py *py, const char *name) {
    (void)py;
    if (same_name(name, "Ellipsis"))
        return py_ellipsis();
    if (same_name(name, "NotImplemented"))
        return py_not_implemented();
    return same_name(name, "__debug__") ? py_bool(true) : py_builtin_type_named(name);
}

/* The module of the code that called into the standard library. */
static struct py_module *calling_module(const struct py *py) {
    const struct py_frame *frame = py->at.frame;
    while (frame && (!frame->module || frame->module->is_builtin))
        frame = frame->caller;
    return frame ? frame->module : NULL;
}

static struct py_value *find_module(struct py *py, struct py_value **args) {
    return py_find_module(py, calling_module(py), py_as_string(py, args[0]));
}

static struct py_value *caller_module(struct py *py, struct py_value **args) {
    (void)args;
    return calling_module(py) ? &calling_module(py)->value : NULL;
}

static struct py_value *environment(struct py *py, struct py_value **args) {
    (void)args;
    return py->environment;
}

static struct py_value *make_unknown(struct py *py, struct py_value **args) {
    struct py_value *supplied = py_supplied(py, py_as_string(py, args[0]));
    return supplied ? supplied
                    : py_unknown(py, py_as_string(py, args[0]), py_as_string(py, args[1]));
}

static struct py_value *is_unknown(struct py *py, struct py_value **args) {
    (void)py;
    return py_bool(args[0]->kind == PY_UNKNOWN);
}

static struct py_value *make_method(struct py *py, struct py_value **args) {
    return py_method(py, args[0], args[1]);
}

static const struct py_native interpreter_functions[] = {
    {"calling_module", "", caller_module, NULL},
    {"environment", "", environment, NULL},
    {"find_module", "name", find_module, NULL},
    {"is_unknown", "value", is_unknown, NULL},
    {"method", "function, self", make_method, NULL},
    {"unknown", "name, reason", make_unknown, NULL},
    {0}};

enum py_input py_native_input(const struct py_native *native) {
    if (native->call == find_module || native->call == caller_module)
        return PY_INPUT_MODULES;
    if (native->call == environment)
        return PY_INPUT_ENVIRONMENT;
    return native->call == make_unknown ? PY_INPUT_SUPPLIED : PY_INPUT_NOTHING;
}

void py_define_library(struct py *py) {
    static const struct py_module_def interpreter = {.name = "_interpreter",
                                                     .functions = interpreter_functions};
    static const struct py_module_def builtins = {
        .name = "builtins",
        .functions = py_builtin_functions,
        .member = builtin_member,
        .members = "bool dict float int list range set slice str tuple type"};
    py_define_module(py, &interpreter);
    py_define_module(py, &builtins);
    py_define_module(py, &py_math_module);
    for (const struct embedded_file *file = py_library_files; file->path; file++) {
        struct py_module_def *definition = NEW(py->arena, struct py_module_def);
        definition->name = py_dotted_name(py, file->path);
        definition->source = file->text;
        definition->partial = true;
        py_define_module(py, definition);
    }
    py->builtins = map_get_string(&py->modules, "builtins");
    py->environment = py_dict(py);
}
