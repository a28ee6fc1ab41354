/* Convolutions over one to three axes: grouped, dilated or transposed, in any layout.
 *
 * A point is one place in one image of the output, and a tap one place in the filter. Each group's
 * output is a product of matrices, points by (taps and channels) by filters, whose left one the
 * kernel gathers as it goes. Groups with too few filters to fill a tile, as in a depthwise layer,
 * are summed directly instead. */
#include "lib/arg.h"
#include "lib/plan/routines.h"
#include "lib/plan/tracer.h"

#include <inttypes.h>

enum {
    LEADING = 2, /* axes: images and channels, or filters and channels */
    MOST_AXES = 3
};

/* The step's operands. */
enum {
    OUTPUT,
    INPUT,
    WEIGHT,
    BIAS,
    GROUPS,
    TRANSPOSED,
    SETTINGS /* each setting in turn, for each axis */
};

enum setting {
    STRIDE,
    PADDING,
    DILATION,
    OUTPUT_PADDING,
    SETTING_COUNT
};

/* ---- Tracing ---- */

/* One value serves every axis. */
static struct py_value *setting_for(struct py *py, struct py_value *values, int axis, int axes) {
    values = py_items(py, values);
    if (values->count != 1 && values->count != axes)
        py_raise(py, "ValueError", "a convolution over %d axes has a setting for %d", axes,
                 values->count);
    return number_value(py, number_size(py, values->items[values->count == 1 ? 0 : axis]));
}

static struct step *trace_convolution(struct py *py, struct py_value **args) {
    const struct view *input = tensor_view(py, args[0]);
    int axes = input->rank - LEADING;
    if (axes < 1 || axes > MOST_AXES || tensor_view(py, args[1])->rank != input->rank)
        py_raise(py, "ValueError", "a convolution needs an input and a weight of 3, 4 or 5 axes");
    if (!py_is_absent(args[2]))
        tensor_view(py, args[2]);
    struct py_value *settings[SETTING_COUNT] = {args[3], args[4], args[5], args[7]};
    struct py_value *arguments[SETTINGS + SETTING_COUNT * MOST_AXES] = {
        [INPUT] = args[0],
        [WEIGHT] = args[1],
        [BIAS] = args[2],
        [GROUPS] = number_value(py, number_size(py, args[8])),
        [TRANSPOSED] = py_bool(py_truth(py, args[6])),
    };
    for (int i = 0; i < SETTING_COUNT * axes; i++)
        arguments[SETTINGS + i] = setting_for(py, settings[i / axes], i % axes, axes);
    return trace_operator(py, STEP_CONVOLUTION, (struct results){1, .dtypes = {view_dtype(input)}},
                          arguments + INPUT, SETTINGS - INPUT + SETTING_COUNT * axes);
}

static struct py_value *call_convolution(struct py *py, struct py_value **args) {
    return tensor_result(py, trace_convolution(py, args), -1);
}

static struct py_value *call_pointwise(struct py *py, struct py_value **args) {
    struct py_value *one = py_int(py, 1);
    struct py_value *ones = py_tuple(py, &one, 1);
    struct py_value *zeros = py_tuple(py, (struct py_value *[]){py_int(py, 0)}, 1);
    struct py_value *product =
        call_convolution(py, (struct py_value *[]){args[0], args[1], NULL, ones, zeros, ones,
                                                   py_bool(false), zeros, one});
    tensor_assert_layout(py, product, tensor_shape(py, tensor_view(py, args[2])),
                         tensor_strides(py, tensor_view(py, args[2])));
    trace_copy(py, args[2], product);
    return args[2];
}

#define CONVOLUTION \
    "input, weight, bias?, stride, padding, dilation, transposed, output_padding, groups"

const struct py_native convolution_operators[] = {
    {"extern_kernels.convolution", CONVOLUTION, call_convolution, NULL},
    {"extern_kernels.conv1x1_via_mm", "x, w, *, out", call_pointwise, NULL},
    {"aten.convolution", CONVOLUTION, call_convolution, NULL},
    {0},
};

/* ---- Lowering ---- */

struct convolution {
    const struct argument *operands;
    int axes;
    bool is_transposed;
    int64_t settings[SETTING_COUNT][MOST_AXES];
    int64_t groups, channels, filters; /* the last two in each group */
    int64_t points, taps;
};

/* Kernels count places in 32 bits, and only offsets in 64. */
static int64_t in_range(const char *what, int64_t value, int64_t least) {
    if (value < least)
        fail(KILN_ERROR_ARGUMENT, "a convolution's %s is %" PRId64 ", and the least is %" PRId64,
             what, value, least);
    if (value > 1 << 30)
        fail(KILN_ERROR_LIMIT, "a convolution's %s is %" PRId64 ", and the limit is 2^30", what,
             value);
    return value;
}

static int64_t output_length(const struct convolution *c, int axis) {
    int64_t length = in_range("length", c->operands[INPUT].value.shape[LEADING + axis], 1);
    int64_t taps = in_range("filter length", c->operands[WEIGHT].value.shape[LEADING + axis], 1);
    int64_t stride = in_range("stride", c->settings[STRIDE][axis], 1);
    int64_t padding = 2 * in_range("padding", c->settings[PADDING][axis], 0);
    int64_t reach = in_range("dilation", c->settings[DILATION][axis], 1) * (taps - 1);
    if (!c->is_transposed)
        return in_range("room for its filter", length + padding - reach - 1, 0) / stride + 1;
    int64_t extra = in_range("output padding", c->settings[OUTPUT_PADDING][axis], 0);
    return in_range("padded length", (length - 1) * stride + reach + extra + 1, 1) - padding;
}

static void check_convolution(const struct convolution *c) {
    const struct argument *operands = c->operands;
    const kiln_arg *input = &operands[INPUT].value;
    int64_t shape[LEADING + MOST_AXES] = {input->shape[0], c->groups * c->filters};
    int64_t channels = c->groups * c->channels;
    if (operands[WEIGHT].value.shape[0] % c->groups || input->shape[1] != channels)
        fail(KILN_ERROR_ARGUMENT,
             "the weight is not for %" PRId64 " channels in %" PRId64 " groups", input->shape[1],
             c->groups);
    for (int axis = 0; axis < c->axes; axis++)
        shape[LEADING + axis] = output_length(c, axis);
    routine_expect("the convolution's result", &operands[OUTPUT].value, input->rank, shape);
    routine_expect("the bias", &operands[BIAS].value, 1, &shape[1]);
    routine_expect_type("the weight", &operands[WEIGHT].value, input->dtype);
}

static struct convolution read_convolution(const struct argument *operands) {
    const kiln_arg *weight = &operands[WEIGHT].value;
    struct convolution c = {operands, weight->rank - LEADING, operands[TRANSPOSED].value.as.i,
                            .groups = in_range("count of groups", operands[GROUPS].value.as.i, 1)};
    for (int i = 0; i < SETTING_COUNT * c.axes; i++)
        c.settings[i / c.axes][i % c.axes] = operands[SETTINGS + i].value.as.i;
    int64_t split = in_range("count of channels", weight->shape[0], 1) / c.groups;
    int64_t whole = in_range("count of channels", weight->shape[1], 1);
    c.channels = c.is_transposed ? split : whole;
    c.filters = c.is_transposed ? whole : split;
    check_convolution(&c);
    c.points = in_range("count of points",
                        arg_elements(&operands[OUTPUT].value) / (c.groups * c.filters), 0);
    c.taps = arg_elements(weight) / weight->shape[0] / whole;
    in_range("filter size", c.taps * c.channels, 1);
    return c;
}

/* Of a group, a filter in it, a channel in it, and then the taps. */
static struct argument weight_strides(struct lowering *lowering, const struct convolution *c) {
    const kiln_arg *weight = &c->operands[WEIGHT].value;
    int64_t strides[1 + LEADING + MOST_AXES] = {weight->shape[0] / c->groups * weight->strides[0],
                                                weight->strides[c->is_transposed],
                                                weight->strides[!c->is_transposed]};
    for (int axis = LEADING; axis < weight->rank; axis++)
        strides[1 + axis] = weight->strides[axis];
    return routine_tuple(lowering, strides, 1 + weight->rank);
}

/* For each axis: taps, stride, padding and dilation. */
static struct argument window(struct lowering *lowering, const struct convolution *c) {
    kiln_arg *axes = NEW_ARRAY(&lowering->schedule->arena, kiln_arg, c->axes);
    for (int i = 0; i < c->axes; i++) {
        int64_t facts[] = {c->operands[WEIGHT].value.shape[LEADING + i], c->settings[STRIDE][i],
                           c->settings[PADDING][i], c->settings[DILATION][i]};
        axes[i] = routine_tuple(lowering, facts, COUNT_OF(facts)).value;
    }
    return plain(kiln_tuple(axes, c->axes));
}

struct tile {
    enum routine routine;
    int64_t points, filters, depth;
    int64_t programs;
};

/* Large tiles read less, but only small ones spread a small layer over the device. */
static struct tile choose_tile(const struct lowering *lowering, const struct convolution *c) {
    enum {
        FEWEST_FILTERS = 8, /* that are worth a product */
        SMALL = 16,
        LARGE = 64,
        DEPTH_BYTES = 128,
        THIN_ELEMENTS = 512
    };
    if (c->filters < FEWEST_FILTERS) {
        int64_t filters = tile_for(c->groups * c->filters, 1, SMALL);
        int64_t points = THIN_ELEMENTS / filters;
        return (struct tile){ROUTINE_CONVOLVE_THIN, points, filters, 1,
                             blocks(c->points, points) * blocks(c->groups * c->filters, filters)};
    }
    int64_t deepest = DEPTH_BYTES / kiln_dtype_size(c->operands[INPUT].value.dtype);
    struct tile tile = {ROUTINE_CONVOLVE, LARGE, tile_for(c->filters, SMALL, LARGE),
                        .depth = tile_for(c->channels, 2 * SMALL, deepest)};
    if (c->groups * blocks(c->points, LARGE) * blocks(c->filters, tile.filters) <
        lowering->plan->runtime->device->processors) {
        tile.points = SMALL;
        tile.filters = MIN(tile.filters, 2 * SMALL);
    }
    tile.programs = c->groups * blocks(c->points, tile.points) * blocks(c->filters, tile.filters);
    return tile;
}

void lower_convolution(struct lowering *lowering, const struct argument *operands) {
    const kiln_arg *output = &operands[OUTPUT].value;
    const kiln_arg *input = &operands[INPUT].value;
    if (!is_tensor(&operands[OUTPUT]))
        return;
    struct convolution c = read_convolution(operands);
    struct tile tile = choose_tile(lowering, &c);
    if (!tile.programs)
        return;
    routine_launch(
        lowering, tile.routine, tile.programs,
        ARGUMENTS(operands[OUTPUT], operands[INPUT], operands[WEIGHT], operands[BIAS],
                  integer(c.points), integer(c.groups), integer(c.filters),
                  routine_tuple(lowering, output->shape + LEADING, c.axes),
                  routine_tuple(lowering, input->shape + LEADING, c.axes),
                  routine_tuple(lowering, output->strides, output->rank),
                  routine_tuple(lowering, input->strides, input->rank),
                  weight_strides(lowering, &c),
                  integer(is_tensor(&operands[BIAS]) ? operands[BIAS].value.strides[0] : 0),
                  integer(c.channels), integer(c.taps), window(lowering, &c), operands[TRANSPOSED],
                  plain(kiln_type(sum_type(input->dtype))), integer(tile.points),
                  integer(tile.filters), integer(tile.depth)));
}
