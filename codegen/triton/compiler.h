/* What the parts of triton.language share.
 *
 * A kernel is compiled by running it. The Python evaluator walks its body in a dialect that changes
 * what some statements mean, and its values are of two sorts. Constants are ordinary Python values.
 * Run-time values are tensors and boxes (block pointers and descriptors): foreign objects that hold
 * IR values, and whose operations emit more IR. Tuples may mix the two. Every call is inlined. */
#ifndef CODEGEN_TRITON_COMPILER_H
#define CODEGEN_TRITON_COMPILER_H

#include "base/bits.h"
#include "base/map.h"
#include "codegen/ir/build.h"
#include "codegen/triton/signature.h"
#include "codegen/triton/types.h"

enum {
    TL_MAX_EARLY_RETURNS = 4000 /* on one path, since each nests all that follows it */
};

/* One build of one kernel. */
struct tl_compiler {
    struct py *py;
    const struct tl_signature *signature;
    struct ir_builder b;
    struct py_value *language;      /* the module triton.language */
    struct map file_names;          /* from a source's address to its path, copied for the IR */
    const struct py_source *source; /* the last one asked for, and its path */
    const char *file_name;
    bool in_prelude;
    bool per_element; /* in a combining or mapped function */
    int open_forks;
};

/* One call of a jit function: its frame's dialect_data. */
struct tl_call {
    struct tl_compiler *compiler;
    struct py_frame *user_frame; /* the innermost that is not the prelude's */
    bool in_prelude;
    int loop_depth;
    bool forbids_binding;  /* see tl_eval_in_region */
    struct tl_fork *forks; /* see branch.c */
};

/* `c` is anything with a `py`: a compiler or a frame. */
#define TL_FAIL(c, ...) py_fail((c)->py, KILN_ERROR_COMPILE, __VA_ARGS__)

/* dialect.c */

/* The build in progress, with its builder at the user's line. Fails if there is none. */
struct tl_compiler *tl_compiler(struct py *py);
/* The same, after pointing the frame, and so any error, at `node`. */
struct tl_compiler *tl_compiler_at(struct py_frame *frame, const struct py_node *node);
struct py_value *tl_call_jit(struct tl_compiler *c, const struct tl_jit *jit,
                             const struct py_args *args);
/* Evaluates an expression whose IR is in a region of its own, so that it may not bind a name. */
struct py_value *tl_eval_in_region(struct py_frame *frame, const struct py_node *node);
/* Runs a frame whose parameters are bound. */
struct py_value *tl_run_body(struct tl_compiler *c, struct py_frame *frame);
/* Calls a function of triton.language, such as one of the prelude's. */
struct py_value *tl_call_named(struct tl_compiler *c, const char *name, struct py_value **args,
                               int count);

/* branch.c and loop.c */

enum py_flow tl_exec_if(struct py_frame *frame, const struct py_node *node);
struct py_value *tl_eval_conditional(struct py_frame *frame, const struct py_node *node);
/* Joins the paths that returned early, and gives the function's result. */
struct py_value *tl_finish_call(struct py_frame *frame);
enum py_flow tl_exec_for(struct py_frame *frame, const struct py_node *node);
void tl_exec_while(struct py_frame *frame, const struct py_node *node);

/* values.c: any value, as control flow sees it */

typedef VECTOR(struct ir_value *) tl_parts;

/* Whether there is a run-time value anywhere in it. */
bool tl_is_run_time(struct py *py, struct py_value *value);
/* Turns each number in it into a scalar of the number's own type. */
struct py_value *tl_materialise(struct tl_compiler *c, struct py_value *value);
/* Whether the two differ only in their IR values. */
bool tl_same_structure(struct py *py, struct py_value *a, struct py_value *b);
/* Appends its IR values; and makes a like value from others. */
void tl_take_apart(struct py *py, struct py_value *value, tl_parts *parts);
struct py_value *tl_put_together(struct py *py, struct py_value *model, tl_parts parts);
/* For messages: the type of a run-time value, or "the constant 4". */
const char *tl_describe(struct py *py, struct py_value *value);
/* What a name holds once control flow has left it with no one value; and the reason, or NULL. */
struct py_value *tl_unbound(struct py *py, const char *format, ...) PRINTF_LIKE(2);
const char *tl_unbound_reason(const struct py_value *value);
/* A snapshot's value for a slot, or NULL if the name is unbound in any way. */
struct py_value *tl_bound_value(struct py_snapshot snapshot, int slot);

/* objects.c */

/* Takes off tl.constexpr, and makes a list a tuple, as a kernel sees them. */
struct py_value *tl_plain(struct py *py, struct py_value *value);
/* tl.constexpr, tl.tensor and the other classes, by name; or NULL. */
struct py_value *tl_named_class(struct py *py, const char *name);
extern const char tl_class_names[];

/* tensor.c */

struct tl_tensor {
    struct ir_value *value;
    struct tl_pointee to;
};

static inline struct tl_type tl_type_of(struct tl_tensor x) {
    return (struct tl_type){x.value->type, x.to};
}

static inline enum ir_elem tl_elem_of(struct tl_tensor x) {
    return x.value->type.elem;
}

/* NULL if the value is no tensor. */
struct tl_tensor *tl_as_tensor(const struct py_value *value);
struct py_value *tl_wrap(struct py *py, struct tl_tensor x);
/* A tensor of numbers; and one of the same element type as `model`. */
struct py_value *tl_wrap_numbers(struct py *py, struct ir_value *value);
struct py_value *tl_wrap_like(struct py *py, struct tl_tensor model, struct ir_value *value);
const char *tl_tensor_text(struct tl_compiler *c, struct tl_tensor x);
/* A function of triton.language, with `self` as its first argument. */
struct py_value *tl_method(struct py *py, struct py_value *self, const char *name);

/* The type that a constant number takes when it must become a run-time value. */
enum ir_elem tl_own_type(struct tl_compiler *c, const struct py_value *number);
struct ir_value *tl_number(struct tl_compiler *c, const struct py_value *number, enum ir_elem elem);
/* A tensor as it is, or a number in its own type. */
struct tl_tensor tl_tensor(struct tl_compiler *c, struct py_value *value);
/* The same, for a scalar or a block of one element. `what` names it in an error. */
struct tl_tensor tl_scalar(struct tl_compiler *c, struct py_value *value, const char *what);
/* An i1 scalar for the test of an `if` or a `while`. */
struct ir_value *tl_condition(struct tl_compiler *c, struct py_value *value);

/* NumPy's broadcasting. tl_stretch fails unless the result has exactly `shape`. */
struct ir_value *tl_stretch(struct tl_compiler *c, struct ir_value *x, struct ir_type shape,
                            const char *what);
void tl_broadcast_all(struct tl_compiler *c, struct ir_value **values, int count);

/* cast.c */

struct ir_value *tl_cast(struct tl_compiler *c, struct ir_value *x, enum ir_elem elem);
/* As tl.cast does, which also converts pointers. */
struct tl_tensor tl_convert(struct tl_compiler *c, struct tl_tensor x, struct tl_type element);

/* arguments.c: reading the arguments of a builtin. `what` names one in an error. */

/* Fails if it is a run-time value. */
struct py_value *tl_constant(struct tl_compiler *c, struct py_value *value, const char *what);
int tl_int_argument(struct tl_compiler *c, struct py_value *value, const char *what);
/* An optional argument that is left out or None is false; or, for a choice, the first name. */
bool tl_flag_argument(struct tl_compiler *c, struct py_value *value, const char *what);
/* `names` ends with NULL. A name may be "", which is not listed in an error. */
int tl_choice_argument(struct tl_compiler *c, struct py_value *value, const char *what,
                       const char *const *names);
/* The text, copied for the IR. */
const char *tl_text_argument(struct tl_compiler *c, struct py_value *value, const char *what);
/* From 0; a negative axis counts from the end. */
int tl_axis_argument(struct tl_compiler *c, struct py_value *value, int rank);
/* An int1 tensor; or true, for one that is left out or None. */
struct ir_value *tl_mask_argument(struct tl_compiler *c, struct py_value *value);
/* A sequence as it is, or else a tuple of the one value. */
struct py_value *tl_sequence(struct py *py, struct py_value *value);
/* For `*shape`, which may be several arguments or one sequence. */
struct py_value *tl_spread(struct py *py, struct py_value *rest);
struct ir_type tl_shape_argument(struct tl_compiler *c, struct py_value *value, enum ir_elem elem);
/* Fails if a block would have this many axes, or 2 ** index_bits elements. */
void tl_check_size(struct tl_compiler *c, int rank, int index_bits);

/* arithmetic.c */

enum ir_elem tl_promote(struct tl_compiler *c, enum ir_elem a, enum ir_elem b);
/* Any binary operator or comparison, on tensors and numbers. */
struct py_value *tl_operate(struct tl_compiler *c, enum py_operator op, struct py_value *left,
                            struct py_value *right);
struct py_value *tl_operate_unary(struct tl_compiler *c, enum py_operator op, struct tl_tensor x);

/* shapes.c */

struct py_value *tl_subscript(struct tl_compiler *c, struct tl_tensor x, struct py_value *index);

/* program.c */

/* Does nothing unless the signature asks for debugging. `message` is not copied. */
void tl_assert(struct tl_compiler *c, struct ir_value *condition, const char *message);

/* maths.c */

/* The function of libdevice with this name, or NULL. */
struct py_value *tl_libdevice_function(struct py *py, const char *name);
extern const char tl_libdevice_names[];

/* The builtins, a table for each file. Each ends with a NULL name. */
extern const struct py_native tl_arithmetic_functions[], tl_box_functions[], tl_cast_functions[],
    tl_cuda_functions[], tl_dot_functions[], tl_extern_functions[], tl_loop_functions[],
    tl_math_functions[], tl_memory_functions[], tl_object_functions[], tl_program_functions[],
    tl_reduce_functions[], tl_shape_functions[];

#endif
