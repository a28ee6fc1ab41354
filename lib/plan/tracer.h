/* The tracer makes a plan by running Python in which tensors are views, and whatever depends on the
 * inputs is a size. Operations on them add steps. It serves Inductor's files (inductor.c) and the
 * host's own declarations (builder.c), and is gone once the plan is finished.
 *
 * Whatever takes a `py` runs under py_run, and finds the tracer as the interpreter's host. */
#ifndef LIB_PLAN_TRACER_H
#define LIB_PLAN_TRACER_H

#include "base/map.h"
#include "codegen/python/eval.h"
#include "lib/plan/plan.h"

struct tracer {
    kiln_plan *plan;
    struct py *py;
    struct py_frame *scope; /* the names that a builder has declared */

    /* Of a file. */
    struct py_module *file;
    int line;                   /* of the latest statement */
    struct py_value *arguments; /* the list that `call` is given */
    struct map examples;        /* name -> kiln_arg, from the file's benchmark */
    struct map constants;       /* name -> tensor */
};

static inline struct tracer *tracer_of(struct py *py) {
    return py_host(py);
}

static inline struct arena *plan_arena(struct py *py) {
    return &tracer_of(py)->plan->arena;
}

/* tracer.c: adding to the plan. */

/* Makes plan->tracer, which tracer_destroy must get even if this fails. */
kiln_status tracer_create(kiln_plan *plan);
void tracer_destroy(kiln_plan *plan);
/* Fails if a step calls an external that the host has not given. */
void tracer_refuse_missing(struct py *py);
/* Works out what depends on all the steps, and describes the plan. */
void tracer_finish(struct py *py);

/* Passes on a failure from outside the evaluator, at the current line. */
void trace_check(struct py *py, kiln_status status);
/* Such as "model.py:12", or "step 3". */
const char *trace_place(struct py *py);
int trace_line(struct py *py);

struct port *trace_port(struct py *py, kiln_role role, const char *name, kiln_arg_kind kind);
/* Gives a tensor input or constant its storage. */
void trace_tensor_port(struct py *py, struct port *port, kiln_role role);
/* Makes an input a number. */
void trace_number_input(struct py *py, int input, kiln_arg_kind kind);
/* Notes that sizes depend on this, and returns it. */
const struct size *trace_symbol(struct py *py, const struct size *size);
void trace_condition(struct py *py, const struct size *test);
/* A temporary with no layout yet. */
struct view *trace_temporary(struct py *py, kiln_dtype dtype, bool on_host);

struct operand trace_operand(struct py *py, struct py_value *value);
/* A value that stands for an operand, where Python has no other for it. */
struct py_value *trace_wrap_operand(struct py *py, const struct operand *operand);
struct step *trace_step(struct py *py, enum step_kind kind, struct py_value *const *operands,
                        int count);
/* A step of one of Kiln's operators, whose tensors must be on one device. Its operands are the
 * results and then `arguments`, where NULL is None. */
struct step *trace_operator(struct py *py, enum step_kind kind, struct results results,
                            struct py_value *const *arguments, int count);
void trace_launch(struct py *py, kiln_kernel *kernel, struct py_value *const *args, int count,
                  const kiln_launch_options *options);
void trace_copy(struct py *py, struct py_value *to, struct py_value *from);
void trace_fill(struct py *py, struct py_value *to, struct py_value *number);

/* number.c: sizes as Python's values. One that is fixed is a plain number. */

struct py_value *number_value(struct py *py, const struct size *size);
/* NULL for what is no number. */
const struct size *number_find(struct py *py, struct py_value *value);
const struct size *number_size(struct py *py, struct py_value *value);
/* The foreign operation, for a class whose objects may turn out to be numbers. */
struct py_value *number_binary(struct py *py, enum py_operator op, struct py_value *left,
                               struct py_value *right);
/* Lets sizes through min, `and`, conditional expressions and so on. NULL leaves the node alone. */
struct py_value *number_expression(struct py_frame *frame, const struct py_node *node);
/* Calls one of the functions that sizes support, if `name` is one and an argument is a size. */
struct py_value *number_call(struct py *py, const char *name, const struct py_args *args);

/* tensor.c: views as Python's values. */

struct py_value *tensor_value(struct py *py, struct view *view);
/* NULL for what is no tensor. Its layout may be unknown. */
struct view *tensor_find(const struct py_value *value);
/* A tensor that has a layout. */
struct view *tensor_view(struct py *py, struct py_value *value);
/* If the value is an input of which nothing is known yet, it becomes an integer; or else NULL. */
const struct size *tensor_as_number(struct py *py, struct py_value *value);
kiln_dtype tensor_dtype_named(struct py *py, struct py_value *dtype);
/* NULL `strides` are contiguous. */
void tensor_set_layout(struct py *py, struct view *view, struct py_value *shape,
                       struct py_value *strides);
struct py_value *tensor_shape(struct py *py, const struct view *view);
struct py_value *tensor_strides(struct py *py, const struct view *view);
struct py_value *tensor_allocate(struct py *py, struct py_value *shape, struct py_value *strides,
                                 kiln_dtype dtype, bool on_host);
struct py_value *tensor_reinterpret(struct py *py, struct py_value *tensor, struct py_value *shape,
                                    struct py_value *strides, struct py_value *offset);
/* The same bytes as elements of another type. */
struct py_value *tensor_retype(struct py *py, struct py_value *tensor, kiln_dtype dtype);
/* States a layout. For an input, that is what each run checks. */
void tensor_assert_layout(struct py *py, struct py_value *tensor, struct py_value *shape,
                          struct py_value *strides);
/* Result `index` of an external's call or of an operator's step, or with -1 all that it returns. */
struct py_value *tensor_result(struct py *py, struct step *call, int index);

/* operator.c: torch.ops, extern_kernels, and the host's externals. */

/* What calls the function `name`, and has those below it as attributes. */
struct py_value *operator_value(struct py *py, const char *name);
/* A C++ kernel, which has a name once operator_name has given it one. */
struct py_value *operator_cpp(struct py *py, struct py_value *types, const char *source);
void operator_name(struct py_value *value, const char *name);
/* Whether a device, as PyTorch writes one, is the host. Only GPU 0 is accepted otherwise. */
bool operator_device_is_host(struct py *py, struct py_value *device);

/* convolution.c, attention.c and sort.c: PyTorch's operators. Each table ends with an empty row. An
 * operator that returns None leaves that call to the host. */

extern const struct py_native convolution_operators[], attention_operators[], sort_operators[];

/* inductor.c */

/* Traces the file that the kiln_plan_options in `data` name, and finishes the plan. */
void inductor_trace(struct py *py, void *data);

/* wrapper_world.c: the modules that Inductor's files import. */

void wrapper_install(struct py *py);
/* Registers the kernels that some values stand for, in parallel. Other values are passed over. */
void wrapper_register(struct py *py, struct py_value *values);

#endif
