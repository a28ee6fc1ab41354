/* Python's values, and the operations on them.
 *
 * A value is a pointer into an arena, and is never freed alone. Every function here may fail (see
 * base/error.h), so all of them run under py_run (eval.h). The fields of a value may be read
 * freely, but are changed only through these functions.
 *
 * Types that Python lacks (IR tensors, dtypes, jit functions) are foreign objects: a table of
 * operations and a pointer. Functions written in C are natives. */
#ifndef CODEGEN_PYTHON_VALUE_H
#define CODEGEN_PYTHON_VALUE_H

#include "base/hash.h"
#include "base/text.h"
#include "codegen/python/ast.h"

__extension__ typedef __int128 py_integer;

struct py;
struct py_class;
struct py_frame;
struct py_module;
struct py_value;

enum py_kind {
    PY_NONE,
    PY_ELLIPSIS,
    PY_BOOL,
    PY_INT,
    PY_FLOAT,
    PY_STR,
    PY_BYTES,
    PY_TUPLE, /* named tuples too: these have a `cls` */
    PY_LIST,
    PY_ITERATOR, /* generators run eagerly, so an iterator is the items that are left */
    PY_DICT,
    PY_SET,
    PY_RANGE,
    PY_SLICE,
    PY_FUNCTION,
    PY_NATIVE,
    PY_METHOD,
    PY_MODULE,
    PY_CLASS,
    PY_INSTANCE,
    PY_UNKNOWN, /* a value that only Python could know; any real use of it is an error */
    PY_FOREIGN
};

/* Names and their values, in the order of first binding. A slot keeps its index for good, so a
 * snapshot is an array of values (see py_scope_save). A zeroed struct is an empty scope. */
struct py_scope {
    struct py_slot {
        const char *name;
        struct py_value *value; /* NULL while unbound */
    } * slots;
    int count, capacity;
    int *index; /* a hash table of slots, in large scopes */
    uint64_t epoch;
    const struct py_unit *maker; /* the top-level statement that made it, if that is known */
};

/* The arguments of a call: `count` positional values, then one value for each keyword. */
struct py_args {
    struct py_value **values;
    int count;
    const char *const *keywords;
    int keyword_count;
};

/* A function written in C. `parameters` reads like Python's, with `?` for "optional":
 *
 *     "input, axis?, *, keep_dims?"        "first, *rest, **options"
 *
 * `call` gets one value for each name, in that order: NULL for an optional one that was left out,
 * a tuple for `*rest` and a dict for `**options`. It may return NULL for None. */
struct py_native {
    const char *name;
    const char *parameters;
    struct py_value *(*call)(struct py *py, struct py_value **args);
    const void *data; /* for py_native_data, so that one function can serve a whole table */
};

enum {
    PY_NATIVE_MAX_PARAMETERS = 24
};

/* The operations of a foreign type. Any of them may be NULL; and any that returns a value may
 * return NULL for "not mine", which gives Python's usual error (or lets the other operand try). */
struct py_foreign_class {
    const char *name;
    /* Tried after `getattr`. The first parameter is the object. Ends with a NULL name. */
    const struct py_native *methods;
    /* Attribute names to suggest for a misspelt one, with spaces between them. */
    const char *attributes;
    struct py_value *(*getattr)(struct py *py, struct py_value *self, const char *name);
    bool (*setattr)(struct py *py, struct py_value *self, const char *name, struct py_value *value);
    struct py_value *(*call)(struct py *py, struct py_value *self, const struct py_args *args);
    /* Operands come in source order; the left one's class is asked first, then the right one's. */
    struct py_value *(*binary)(struct py *py, enum py_operator op, struct py_value *left,
                               struct py_value *right);
    /* Likewise, for == != < <= > >=. The result need not be a bool. */
    struct py_value *(*compare)(struct py *py, enum py_operator op, struct py_value *left,
                                struct py_value *right);
    /* + - ~ and `not`; the last falls back on `truth`. */
    struct py_value *(*unary)(struct py *py, enum py_operator op, struct py_value *self);
    struct py_value *(*subscript)(struct py *py, struct py_value *self, struct py_value *index);
    bool (*truth)(struct py *py, struct py_value *self); /* absent: true */
    /* The items, as any Python iterable; this also serves len() and `in`. */
    struct py_value *(*iterate)(struct py *py, struct py_value *self);
    /* The plain value that this one wraps, as tl.constexpr(4) wraps 4. Every operation that the
     * class does not answer itself is then done on that value. */
    struct py_value *(*unwrap)(struct py *py, struct py_value *self);
    void (*repr)(struct py *py, struct py_value *self, struct text *out);
    /* Both are of this class. Absent: they are equal if their `data` pointers are. */
    bool (*equal)(struct py *py, struct py_value *self, struct py_value *other);
    /* Adds the content, and nothing that varies between runs. Absent: py_hash fails. */
    void (*hash)(struct py *py, struct py_value *self, struct hasher *hasher);
    /* For an object that stands for a type: isinstance(value, self). */
    bool (*has_instance)(struct py *py, struct py_value *self, struct py_value *value);
};

struct py_function {
    const char *name;
    const struct py_node *node; /* a def or a lambda */
    struct py_module *module;
    struct py_frame *enclosing; /* NULL at module level */
    struct py_value **defaults; /* one for each parameter; NULL where there is none */
    struct py_scope attributes;
};

struct py_entry {
    struct py_value *key, *value; /* in a set, `value` is None */
    uint64_t hash;
};

struct py_value {
    enum py_kind kind;
    uint64_t epoch; /* the scratch run that made it, or 0 if it lasts */
    union {
        py_integer integer; /* bool, int */
        double real;
        struct {                /* str (UTF-8), bytes */
            const char *string; /* NUL-terminated */
            size_t length;
        };
        struct { /* tuple, list, iterator */
            struct py_value **items;
            int count, capacity;
            struct py_value *cls;
        };
        struct { /* dict, set; in insertion order */
            struct py_entry *entries;
            int count, capacity;
            int *index;
            bool frozen;
        } table;
        struct {
            int64_t start, stop, step;
        } range;
        struct {
            struct py_value *start, *stop, *step; /* None where left out */
        } slice;
        struct py_function *function;
        struct {
            const struct py_native *native;
            const struct py_class *native_owner; /* the built-in type that it is a method of */
            const char *native_module;           /* or the module that it belongs to */
        };
        struct {
            struct py_value *function, *self;
        } method;
        struct py_module *module;
        struct py_class *type;
        struct {
            struct py_value *cls;
            struct py_scope *attributes;
            struct py_value *base; /* the int, str or dict, if its class derives from one */
        } instance;
        struct {
            const char *name;   /* dotted, as the host would supply it */
            const char *reason; /* why it is not known */
        } unknown;
        struct {
            const struct py_foreign_class *cls;
            void *data;
        } foreign;
    };
};

/* Making values. One that never changes may also be static:
 *     static struct py_value half = PY_STATIC_FOREIGN(&dtype_class, &half_type); */
#define PY_STATIC_FOREIGN(table, pointer)                           \
    {                                                               \
        .kind = PY_FOREIGN, .foreign = { table, (void *)(pointer) } \
    }

struct py_value *py_none(void);
struct py_value *py_bool(bool truth);
struct py_value *py_int(struct py *py, py_integer integer);
struct py_value *py_float(struct py *py, double real);
struct py_value *py_str(struct py *py, const char *string); /* copies */
struct py_value *py_substr(struct py *py, const char *bytes, size_t length);
/* These copy the array. If `items` is NULL, the caller fills the new value's items at once. */
struct py_value *py_tuple(struct py *py, struct py_value *const *items, int count);
struct py_value *py_list(struct py *py, struct py_value *const *items, int count);
struct py_value *py_pair(struct py *py, struct py_value *first, struct py_value *second);
struct py_value *py_dict(struct py *py);
struct py_value *py_native(struct py *py, const struct py_native *native);
struct py_value *py_method(struct py *py, struct py_value *function, struct py_value *self);
struct py_value *py_foreign(struct py *py, const struct py_foreign_class *cls, void *data);
struct py_value *py_unknown(struct py *py, const char *name, const char *reason);

/* Reading values. The py_as functions unwrap first, and raise TypeError for another type. */
static inline bool py_is_int(const struct py_value *value) {
    return value->kind == PY_INT || value->kind == PY_BOOL;
}

static inline bool py_is_number(const struct py_value *value) {
    return py_is_int(value) || value->kind == PY_FLOAT;
}

static inline bool py_is_sequence(const struct py_value *value) {
    return value->kind == PY_TUPLE || value->kind == PY_LIST;
}

/* Whether an optional argument was left out or is None. */
static inline bool py_is_absent(const struct py_value *value) {
    return !value || value->kind == PY_NONE;
}

/* The object's data if it is of this class, or else NULL. */
static inline void *py_foreign_data(const struct py_value *value,
                                    const struct py_foreign_class *cls) {
    return value->kind == PY_FOREIGN && value->foreign.cls == cls ? value->foreign.data : NULL;
}

/* What a foreign wrapper or a member of an int or str enum stands for; or else the value itself.
 * Fails, saying how to supply it, if the value is unknown. */
struct py_value *py_unwrap(struct py *py, struct py_value *value);
py_integer py_as_integer(struct py *py, struct py_value *value);
int64_t py_as_int64(struct py *py, struct py_value *value);
double py_as_double(struct py *py, struct py_value *value);
const char *py_as_string(struct py *py, struct py_value *value);
const char *py_type_name(const struct py_value *value);
const char *py_repr(struct py *py, struct py_value *value);
const char *py_to_string(struct py *py, struct py_value *value); /* str(value) */

/* Python's operations. */
bool py_truth(struct py *py, struct py_value *value);
bool py_equal(struct py *py, struct py_value *a, struct py_value *b);
struct py_value *py_unary(struct py *py, enum py_operator op, struct py_value *operand);
struct py_value *py_binary(struct py *py, enum py_operator op, struct py_value *left,
                           struct py_value *right);
/* Any comparison, `is` and `in` included. */
struct py_value *py_compare(struct py *py, enum py_operator op, struct py_value *left,
                            struct py_value *right);
struct py_value *py_getattr(struct py *py, struct py_value *object, const char *name);
/* NULL if there is no such attribute. */
struct py_value *py_find_attr(struct py *py, struct py_value *object, const char *name);
void py_setattr(struct py *py, struct py_value *object, const char *name, struct py_value *value);
struct py_value *py_getitem(struct py *py, struct py_value *object, struct py_value *index);
void py_setitem(struct py *py, struct py_value *object, struct py_value *index,
                struct py_value *value);
/* All the items of an iterable, as a tuple. */
struct py_value *py_items(struct py *py, struct py_value *iterable);
bool py_isinstance(struct py *py, struct py_value *value, struct py_value *type);
struct py_value *py_call(struct py *py, struct py_value *callee, const struct py_args *args);
/* A call with positional arguments only. */
struct py_value *py_call_with(struct py *py, struct py_value *callee, struct py_value **values,
                              int count);

void py_list_append(struct py *py, struct py_value *list, struct py_value *item);
/* NULL if the key is absent. */
struct py_value *py_dict_get(struct py *py, struct py_value *dict, struct py_value *key);
struct py_value *py_dict_get_string(struct py *py, struct py_value *dict, const char *key);
void py_dict_set(struct py *py, struct py_value *dict, struct py_value *key,
                 struct py_value *value);
void py_dict_set_string(struct py *py, struct py_value *dict, const char *key,
                        struct py_value *value);

/* The field names of a named tuple or of its class, as a tuple of str; NULL for anything else. */
struct py_value *py_tuple_fields(struct py *py, struct py_value *value);
/* A tuple with other items, but of the same named tuple class as `model`, if that has one. */
struct py_value *py_tuple_like(struct py *py, const struct py_value *model,
                               struct py_value *const *items, int count);

/* Inside a native: the `data` and the name of its table row. */
const void *py_native_data(const struct py *py);
const char *py_native_name(const struct py *py);
/* Binds as for a native, for a foreign object's `call`. `bound` has room for every parameter. */
void py_bind_native(struct py *py, const char *name, const char *parameters,
                    const struct py_args *args, struct py_value **bound);

/* Adds a value's content to a cache key: nothing that varies between runs, or with a function's
 * place in its file. A function adds its tree, its defaults, and each global or enclosing variable
 * that it names (following `module.attribute` chains), recursively; cycles are fine. A name that
 * cannot be evaluated adds only that fact, since a branch that is never taken may hold it. */
void py_hash(struct py *py, struct py_value *value, struct hasher *hasher);
/* The same, and reports each function that it adds and that is not built in, once, in order.
 * Returns false if the code may read what no hash covers, such as a module whose name it computes.
 */
bool py_hash_reaching(struct py *py, struct py_value *value, struct hasher *hasher,
                      void (*reached)(void *data, const struct py_node *def), void *data);

/* Scopes. Names are not copied. */
int py_scope_find(const struct py_scope *scope, const char *name); /* a slot, or -1 */
struct py_value *py_scope_get(const struct py_scope *scope, const char *name);
/* A NULL `value` unbinds the name. */
void py_scope_set(struct py *py, struct py_scope *scope, const char *name, struct py_value *value);

/* The values of a scope's first `count` slots. */
struct py_snapshot {
    struct py_value **values;
    int count;
};

struct py_snapshot py_scope_save(struct py *py, const struct py_scope *scope);
/* Slots that were added since the snapshot become unbound. */
void py_scope_restore(struct py_scope *scope, struct py_snapshot snapshot);

#endif
