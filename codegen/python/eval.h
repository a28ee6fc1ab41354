/* The Python evaluator: interpreters, modules, frames and errors.
 *
 * One evaluator serves module level, decorators, grid expressions, heuristics and kernel bodies. It
 * reaches the system only to read imported .py files under its search path.
 *
 * Laziness. Loading a module only parses it. A global is computed when something asks for it, by
 * running just the top-level statements that bind or change it.
 *
 * Memory. Modules and their globals last as long as the interpreter. A run with a scratch arena
 * allocates there instead, and whatever it changes in lasting objects is undone when it ends: so no
 * lasting object points into scratch, and no compile depends on an earlier one. A foreign class
 * that keeps values in its own data must see to this itself (py_is_lasting, py_lasting).
 *
 * Threads. An interpreter is used by one thread at a time; its owner locks. */
#ifndef CODEGEN_PYTHON_EVAL_H
#define CODEGEN_PYTHON_EVAL_H

#include "codegen/python/value.h"

enum {
    PY_MAX_STEPS = 10 * 1000 * 1000, /* in one run */
    PY_SLOW_STEP = 200,        /* the steps charged for writing a float, or catching an exception */
    PY_MAX_MEMORY = 512 << 20, /* bytes, in the lasting arena and in each scratch arena */
    PY_MAX_CALL_DEPTH = 200,
    PY_MAX_IMPORT_DEPTH = 200, /* modules that are each waiting for a name from the next */
    PY_MAX_NESTING = 12000     /* of expressions, statements, calls and values, all together */
};

/* ---- Interpreters ----
 *
 * Everything after py_run must be called inside it. */

/* `host` is for natives to fetch with py_host. NULL if memory runs out. */
struct py *py_create(void *host);
void py_destroy(struct py *py);
void *py_host(const struct py *py);

/* Runs `body` under protect, on a large stack, with a fresh step budget. New values go to
 * `scratch`, which the caller releases, or last if it is NULL. Runs may nest. */
kiln_status py_run(struct py *py, struct arena *scratch, void (*body)(struct py *py, void *data),
                   void *data);

/* Where new values go now. */
struct arena *py_arena(struct py *py);
/* Calls `body` with new values going to the lasting arena. It must keep no scratch value. */
void py_lasting(struct py *py, void (*body)(struct py *py, void *data), void *data);
/* Whether new values last. */
bool py_is_lasting(const struct py *py);
/* Charges work that a native does in a loop to the step budget. */
void py_charge(struct py *py, int64_t steps);
/* Around each level of a recursion over values, which may be deep or cyclic. Charges one step. */
void py_descend(struct py *py);
void py_ascend(struct py *py);

/* What the host supplies, before anything is evaluated, in a run with no scratch arena. */

/* Reads files through this shelf, which must outlast the interpreter, and not through its own. */
void py_use_shelf(struct py *py, struct shelf *shelf);
void py_add_search_path(struct py *py, const char *folder);
/* Gives a value to a global of any file ("BLOCK"), of one module ("pkg.utils.BLOCK"), to something
 * external ("torch.version.hip"), or to the result of calling that ("torch.cuda.is_available()").
 * It overrides whatever the source says. */
void py_supply(struct py *py, const char *name, struct py_value *value);
/* Sets a variable of os.environ, which starts empty. */
void py_supply_environment(struct py *py, const char *name, const char *value);

/* Any call may then pass these keywords, and a function that has no place for one ignores it. The
 * words have spaces between them, and are not copied. */
void py_ignore_keywords(struct py *py, const char *words);

/* ---- Modules ---- */

/* A module that is built in. Its members come from all of `functions`, `member` and `source`, in
 * that order. Several definitions may share a name, and their members add up. `a.b` is found as an
 * attribute of `a`, and a parent that has no definition is an empty package. */
struct py_module_def {
    const char *name;                  /* dotted */
    const struct py_native *functions; /* ends with a NULL name */
    /* Makes a member, or returns NULL. It is called once for each name, and its values last. */
    struct py_value *(*member)(struct py *py, const char *name);
    const char *members; /* what `member` knows, with spaces between: for suggestions and `*` */
    const char *source;  /* Python, parsed on first use; its code sees the other members too */
    /* The real module has more: a missing member is an unknown value, not an AttributeError. */
    bool partial;
    const char *absent; /* even so, the real module does not have these: with spaces between */
    /* Its code reads neither the environment nor the device, so a hash need not look inside. */
    bool is_stateless;
};

/* The definition is not copied. */
void py_define_module(struct py *py, const struct py_module_def *definition);

/* Loads a file, once for each path. A file inside a package (its folder has __init__.py) gets its
 * dotted name, so relative imports work. Its folder, or its top package's, is searched last. */
struct py_module *py_load_file(struct py *py, const char *path);
/* Loads text, which is copied. `path` is what messages call it. */
struct py_module *py_load_text(struct py *py, const char *path, const char *text, size_t size);
/* The module with this dotted name, as a value: an unknown value if there is none. */
struct py_value *py_import(struct py *py, const char *name);
/* The value of a dotted name such as "triton.language.float32". */
struct py_value *py_import_member(struct py *py, const char *name);

/* Adds to a dict, by dotted name, what the host supplied under a prefix, and what code assigned to
 * the built-in modules under it. */
void py_add_overrides(struct py *py, struct py_value *dict, const char *prefix);

const char *py_module_name(const struct py_module *module);
bool py_module_is_builtin(const struct py_module *module);
/* NULL for a module with no source. */
const struct py_source *py_module_source(struct py *py, struct py_module *module);
const struct py_node *py_module_tree(struct py *py, struct py_module *module);
/* A global as it stands once the whole module has run, or NULL if it is unbound. */
struct py_value *py_global(struct py *py, struct py_module *module, const char *name);
/* What a `def` anywhere in the module's top-level statements (under an `if`, say) gave after its
 * decorators, even if the name was bound again later; NULL if that `def` is never reached. */
struct py_value *py_definition(struct py *py, struct py_module *module, const struct py_node *def);

/* ---- Frames ---- */

enum py_flow {
    PY_FLOW_NEXT,
    PY_FLOW_BREAK,
    PY_FLOW_CONTINUE,
    PY_FLOW_RETURN /* the value is in the frame's `result` */
};

/* Another meaning for the same syntax. Each member may be NULL, and gets first refusal. */
struct py_dialect {
    /* Returns false to leave the statement to Python. `*flow` starts as PY_FLOW_NEXT. */
    bool (*statement)(struct py_frame *frame, const struct py_node *node, enum py_flow *flow);
    /* Returns NULL to leave the expression to Python. */
    struct py_value *(*expression)(struct py_frame *frame, const struct py_node *node);
    /* Asked for a name that is no bound local. Returns NULL to leave it to Python. */
    struct py_value *(*name)(struct py_frame *frame, const char *name);
};

struct py_frame {
    struct py *py;
    struct py_module *module;
    const struct py_function *function; /* NULL outside a call */
    struct py_scope locals;
    struct py_frame *enclosing;       /* where free variables are found */
    struct py_frame *caller;          /* while it is entered */
    const struct py_node *node;       /* what is being evaluated: where an error points */
    struct py_value *result;          /* NULL until a `return` */
    const struct py_dialect *dialect; /* comprehensions inherit it; calls do not */
    void *dialect_data;

    /* The evaluator's own. */
    enum py_frame_kind {
        PY_FRAME_PLAIN,
        PY_FRAME_TOP_LEVEL,
        PY_FRAME_CLASS,
        PY_FRAME_COMPREHENSION
    } kind;
    struct py_value *yielded;
    struct py_scope declared; /* by `global` (True) or `nonlocal` (False) */
};

/* A frame with no locals that sees a module's globals; with NULL, only the builtins. */
struct py_frame *py_module_frame(struct py *py, struct py_module *module);
/* A frame for a call of a PY_FUNCTION, with its parameters bound as Python binds them: parameter i
 * is slot i. With NULL `args`, nothing is bound. */
struct py_frame *py_call_frame(struct py *py, struct py_value *callee, const struct py_args *args);
/* Puts a frame on the chain of calls, and takes it off. A failure unwinds the chain by itself. */
void py_enter(struct py_frame *frame);
void py_leave(struct py_frame *frame);
/* The innermost entered frame, or NULL. */
struct py_frame *py_current_frame(const struct py *py);

/* Evaluation, in an entered frame. py_plain_eval skips the dialect for this node alone. */
struct py_value *py_eval(struct py_frame *frame, const struct py_node *expression);
struct py_value *py_plain_eval(struct py_frame *frame, const struct py_node *expression);
enum py_flow py_exec(struct py_frame *frame, const struct py_node *node);
/* Runs a BLOCK (NULL is empty) until a statement does not give PY_FLOW_NEXT. */
enum py_flow py_exec_block(struct py_frame *frame, const struct py_node *block);
/* Evaluates the arguments of a call node, spreading `*` and `**`. */
struct py_args py_eval_args(struct py_frame *frame, const struct py_node *call);
/* Assigns to a target: a name, a tuple or list of targets, an attribute or a subscript. */
void py_assign(struct py_frame *frame, const struct py_node *target, struct py_value *value);
/* Looks in the locals, enclosing frames, globals and builtins, but not the dialect; or NULL. */
struct py_value *py_lookup(struct py_frame *frame, const char *name);
/* Python's builtin of this name, or NULL. */
struct py_value *py_builtin(struct py *py, const char *name);
/* Parses and evaluates one expression, in a frame that need not be entered. */
struct py_value *py_eval_text(struct py_frame *frame, const char *text);

/* ---- Errors ----
 *
 * The message starts with file:line:column of the current frame's node, and goes on with the source
 * line, a caret and the chain of calls. Frames of built-in modules are left out, so an error inside
 * one points at the user's call. */

/* Raises a built-in exception ("TypeError"), which `except` can catch: KILN_ERROR_COMPILE. */
_Noreturn void py_raise(struct py *py, const char *type, const char *format, ...) PRINTF_LIKE(3);
/* An error that Python code cannot catch. */
_Noreturn void py_fail(struct py *py, kiln_status status, const char *format, ...) PRINTF_LIKE(3);
/* Runs `body`, and returns its status with the chain of calls as it was. Use this, never a bare
 * protect, to go on after a failure; fail_with(status) passes the failure on. */
kiln_status py_protect(struct py *py, void (*body)(struct py *py, void *data), void *data);

/* Finds the nearest spelling: start from {.wanted = name}, and offer each candidate. */
struct py_suggestion {
    const char *wanted, *best;
    int distance;
};

void py_suggest(struct py_suggestion *suggestion, const char *candidate);
/* "; did you mean 'x'?", or "" if nothing was near. */
const char *py_suggestion_text(struct py *py, const struct py_suggestion *suggestion);

#endif
