/* What the evaluator's files share. */
#ifndef CODEGEN_PYTHON_INTERNAL_H
#define CODEGEN_PYTHON_INTERNAL_H

#include "base/bits.h"
#include "base/map.h"
#include "codegen/python/eval.h"

#include <string.h>

/* The exception in flight. One from py_raise gets its object only if something catches it. */
struct py_raised {
    const char *type, *message;
    struct py_value *value;
    bool is_certain; /* a limit that the same code would pass in any run */
};

/* A run of a top-level statement, and the names that it has assigned in what others made. */
struct py_attempt {
    const struct py_unit *unit;
    struct map noted; /* by scope and slot */
    VECTOR(struct py_former {
        struct py_scope *scope;
        int slot;
        struct py_value *value;
    })
    formers;
};

/* What a failure must put back. */
struct py_position {
    struct py_frame *frame;
    const struct py_native *native;
    struct py_value *handling; /* the exception of the `except` that is running */
    const struct py_search *search;
    struct py_digest *digest;
    struct py_attempt *attempt;
    int nesting, calls;
    bool probing_imports; /* something is ready to catch an ImportError */
};

struct py {
    void *host;
    struct arena lasting;
    struct arena *arena;       /* where new values go */
    uint64_t epoch, epochs;    /* this scratch run (0: none), and how many there have been */
    struct py_change *journal; /* the newest change to an object of another epoch */
    int64_t steps;             /* left in this run */
    struct py_position at;
    struct py_raised raised;

    struct shelf *shelf, own_shelf;
    VECTOR(const char *) search_path;
    struct map modules;                         /* built in, by dotted name */
    VECTOR(struct py_module *) builtin_modules; /* the same, in order */
    struct map files;                           /* modules and packages, by path */
    struct map
        supplied; /* by the host; each prefix of a dotted name is there too, as NotImplemented */
    VECTOR(const char *) supplied_names;
    struct map foreign_types; /* what type() gives, by the address of the foreign class */
    struct map generators;    /* whether a body yields, by its address */
    struct py_module *builtins;
    struct py_value *environment;
    const char *ignored_keywords; /* or NULL */
};

/* Built-in types are static, and have `methods`; those that a `class` makes have `members`. */
struct py_class {
    const char *name;
    bool is_builtin;
    enum py_kind kind; /* of a built-in type's values */
    const struct py_native *construct, *methods;
    struct py_value *meta;       /* NULL for `type` */
    struct py_value **ancestors; /* in lookup order, without the class itself or `object` */
    int ancestor_count;
    struct py_scope members;
};

#define PY_SPACES " \t\n\r\f\v"

static inline bool same_name(const char *a, const char *b) {
    return a[0] == b[0] && strcmp(a, b) == 0;
}

/* state.c */
/* Whether an object must be saved, and its arrays copied, before it is changed. */
bool py_is_older(const struct py *py, uint64_t epoch);
void py_save_for_undo(struct py *py, void *object, size_t size);
/* Call before changing a list, an iterator, a dict or a set. */
void py_touch(struct py *py, struct py_value *value);
/* Whether a failure belongs to this run, and says nothing about the code that met it. */
bool py_is_transient(const struct py *py, kiln_status status);

/* exception.c */
_Noreturn void py_throw(struct py *py, struct py_value *exception);
/* Runs `body`, and returns the Python exception that it raised, or NULL. Other failures go on. */
struct py_value *py_catch(struct py *py, void (*body)(struct py *py, void *data), void *data);
bool py_exception_is(struct py *py, struct py_value *exception, const char *type);
/* Fails for a value that is too large, whatever the run's budgets. */
_Noreturn void py_fail_size(struct py *py, const char *what, int limit);
_Noreturn void py_fail_unknown(struct py *py, const struct py_value *unknown);
/* Appends the chain of calls from `frame` outwards, each line starting with `verb`. */
void py_describe_callers(struct text *out, const struct py_frame *frame, const char *verb);
void py_suggest_scope(struct py_suggestion *suggestion, const struct py_scope *scope);
void py_suggest_natives(struct py_suggestion *suggestion, const struct py_native *natives);
void py_suggest_words(struct py *py, struct py_suggestion *suggestion, const char *words);

/* scope.c */
struct py_scope py_new_scope(const struct py *py);
/* Gives their former values back to the names that an attempt assigned. */
void py_take_back(const struct py_attempt *attempt);
/* Like py_scope_set, for a scope that may belong to an older object. */
void py_scope_change(struct py *py, struct py_scope *scope, const char *name,
                     struct py_value *value);
struct py_value *py_scope_to_dict(struct py *py, const struct py_scope *scope);

/* value.c */
struct py_value *py_new(struct py *py, enum py_kind kind);
struct py_value *py_ellipsis(void);
struct py_value *py_not_implemented(void);
/* A str that shares its bytes, which are NUL-terminated and outlive it. */
struct py_value *py_shared_str(struct py *py, const char *bytes, size_t length);
struct py_value *py_text_to_str(struct py *py, const struct text *text);
struct py_value *py_as_iterator(struct py_value *fresh_list);
bool py_identical(struct py *py, struct py_value *a, struct py_value *b);

/* dict.c */
struct py_value *py_set(struct py *py);
struct py_value *py_set_of(struct py *py, struct py_value *iterable);
uint64_t py_key_hash(struct py *py, struct py_value *key);
struct py_value *py_dict_remove(struct py *py, struct py_value *dict, struct py_value *key);
void py_dict_clear(struct py *py, struct py_value *dict);
void py_dict_update(struct py *py, struct py_value *dict, struct py_value *other);
bool py_is_subset(struct py *py, struct py_value *a, struct py_value *b);
struct py_value *py_set_binary(struct py *py, enum py_operator op, struct py_value *a,
                               struct py_value *b);

/* number.c. The operations return NULL if numbers do not have them. */
struct py_value *py_number_unary(struct py *py, enum py_operator op, struct py_value *operand);
struct py_value *py_number_binary(struct py *py, enum py_operator op, struct py_value *a,
                                  struct py_value *b);
/* -1, 0 or 1; or 2 if either is NaN. */
int py_number_order(const struct py_value *a, const struct py_value *b);
py_integer py_truncate(struct py *py, double real);
/* Reads an int as int(text, base) does; false if it is malformed. */
bool py_parse_integer(struct py *py, const char *text, int base, py_integer *result);

/* operator.c */
struct py_value *py_in_place(struct py *py, enum py_operator op, struct py_value *left,
                             struct py_value *right);

/* sequence.c */
struct py_cursor {
    struct py_value *source;
    int64_t position;
};

struct py_cursor py_iterate(struct py *py, struct py_value *iterable);
struct py_value *py_next(struct py *py, struct py_cursor *cursor); /* NULL at the end */
int64_t py_length(struct py *py, struct py_value *value);
bool py_contains(struct py *py, struct py_value *container, struct py_value *item);
void py_delitem(struct py *py, struct py_value *object, struct py_value *index);
/* Replaces `count` items at `start` with those of a tuple, or with none if it is NULL. */
void py_list_splice(struct py *py, struct py_value *list, int start, int count,
                    const struct py_value *items);
int64_t py_character_count(const char *bytes, size_t length);
/* The offset of the character that follows the one at `offset`. */
size_t py_next_character(const struct py_value *string, size_t offset);

/* class.c */
struct py_value *py_type_of(struct py *py, struct py_value *value);
bool py_is_subclass(struct py_value *cls, const struct py_value *ancestor);
/* A member of a class or its ancestors, unbound; or NULL. */
struct py_value *py_class_member(struct py *py, struct py_value *cls, const char *name);
/* Calls a method such as __add__ that Python code defined for the value's type; or NULL. */
struct py_value *py_call_special(struct py *py, struct py_value *self, const char *name,
                                 struct py_value **rest, int count);
struct py_value *py_instantiate(struct py *py, struct py_value *cls, const struct py_args *args);
struct py_value *py_make_class(struct py *py, struct py_value *meta, const char *name,
                               struct py_value *bases, struct py_value *members);
struct py_value *py_define_class(struct py_frame *frame, const struct py_node *node);
struct py_value *py_super(struct py *py, struct py_value **args);
extern const struct py_native py_object_methods[], py_type_methods[];

/* attribute.c */
/* What a class's member is when it is reached through `self`, or through `cls` if that is NULL. */
struct py_value *py_bind_member(struct py *py, struct py_value *member, struct py_value *self,
                                struct py_value *cls);
/* Sets an attribute, or deletes it if `value` is NULL, without asking __setattr__. */
void py_store_attribute(struct py *py, struct py_value *object, const char *name,
                        struct py_value *value);
const struct py_native *py_find_native(const struct py_native *natives, const char *name);

/* types.c: the built-in types. py_builtin_type(PY_INSTANCE) is `object`. */
struct py_value *py_builtin_type(enum py_kind kind);
struct py_value *py_builtin_type_named(const char *name);

/* call.c */
struct py_value *py_make_function(struct py_frame *frame, const struct py_node *node);
struct py_frame *py_new_frame(struct py_frame *enclosing, enum py_frame_kind kind);
/* Calls with `first` before the other arguments. */
struct py_value *py_call_on(struct py *py, struct py_value *callee, struct py_value *first,
                            const struct py_args *args);
/* The arguments that a native received as `*rest` and `**options`. */
struct py_args py_spread(struct py *py, struct py_value *rest, struct py_value *options);

/* expression.c, statement.c and pattern.c */
void py_bind_name(struct py_frame *frame, const char *name, struct py_value *value);
bool py_match(struct py_frame *frame, const struct py_node *pattern, struct py_value *subject);

/* names.c */
typedef void py_name_visitor(void *data, const char *name);
/* Visits each name that a statement or an expression may bind in its own scope. */
void py_visit_bindings(struct py *py, const struct py_node *node, py_name_visitor *visit,
                       void *data);
/* The locals of a def or a lambda are True; names that it declares global are False. */
struct py_scope py_function_names(struct py *py, const struct py_node *function);
bool py_yields(struct py *py, const struct py_node *body);
/* The name that an import binds. */
const char *py_alias_name(struct py *py, const struct py_node *alias);

/* format.c */
void py_add_repr(struct py *py, struct text *out, struct py_value *value);
void py_add_integer(struct text *out, py_integer integer, int base, const char *prefix);
/* format(value, spec), after a conversion such as 'r', or 0. */
void py_add_formatted(struct py *py, struct text *out, struct py_value *value, int conversion,
                      const char *spec);
struct py_value *py_percent_format(struct py *py, struct py_value *format, struct py_value *values);
struct py_value *py_str_format(struct py *py, struct py_value **args);

/* string.c, container.c, builtins.c, math.c and library.c */
extern const struct py_native py_str_methods[], py_bytes_methods[], py_tuple_methods[],
    py_list_methods[], py_dict_methods[], py_set_methods[], py_frozenset_methods[],
    py_builtin_functions[];
extern const struct py_module_def py_math_module;
void py_sort(struct py *py, struct py_value *list, struct py_value *key, struct py_value *reverse);
void py_reverse(struct py *py, struct py_value *list);
void py_define_library(struct py *py);
bool py_is_standard_module(const char *name);

/* What a native reads besides its arguments. */
enum py_input {
    PY_INPUT_NOTHING,
    PY_INPUT_ENVIRONMENT,
    PY_INPUT_SUPPLIED, /* any value that the host gave */
    PY_INPUT_MODULES   /* any module at all */
};

enum py_input py_native_input(const struct py_native *native);

#endif
