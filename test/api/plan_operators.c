/* PyTorch's operators that plans have, against the plainest loops that define them. Each test
 * writes a file that makes one call, in fp32 or by way of a narrower type. */
#include "test/support/planned.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_AXES = 5,
    MOST_TENSORS = 8,
    RUNS = 3 /* plain, captured, and replayed */
};

/* Its elements are eighths from -1 to 1, which every float type holds exactly. */
struct tensor {
    int rank;
    int64_t shape[MOST_AXES], strides[MOST_AXES], count;
    float *data;
};

struct program {
    struct host *host;
    struct tensor inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    uint32_t input_count, output_count;
    char body[2048];
};

/* Axis `fastest` has a stride of 1, and the others are in order. */
static struct tensor make_tensor(int rank, const int64_t *shape, int fastest) {
    static uint32_t state;
    struct tensor tensor = {rank, .count = shape[fastest]};
    for (int i = rank - 1; i >= 0; i--) {
        tensor.shape[i] = shape[i];
        tensor.strides[i] = i == fastest ? 1 : tensor.count;
        tensor.count *= i == fastest ? 1 : shape[i];
    }
    tensor.data = test_malloc((size_t)(tensor.count + 1) * sizeof(float));
    for (int64_t i = 0; i < tensor.count; i++) {
        state = state * 1664525 + 1013904223;
        tensor.data[i] = (float)((int)((state >> 16) % 17) - 8) / 8;
    }
    return tensor;
}

static float *at(const struct tensor *tensor, const int64_t *index) {
    int64_t offset = 0;
    for (int i = 0; i < tensor->rank; i++)
        offset += tensor->shape[i] == 1 ? 0 : index[i] * tensor->strides[i];
    return &tensor->data[offset];
}

/* Steps through every index of a shape, from all zeros. False after the last. */
static bool advance(int64_t *index, const int64_t *shape, int rank) {
    for (int i = rank - 1; i >= 0; i--) {
        if (++index[i] < shape[i])
            return true;
        index[i] = 0;
    }
    return false;
}

__attribute__((format(printf, 2, 3))) static void say(struct program *program, const char *format,
                                                      ...) {
    size_t length = strlen(program->body);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(program->body + length, sizeof program->body - length, format, arguments);
    va_end(arguments);
}

static void say_tuple(struct program *program, const char *before, const int64_t *items,
                      int count) {
    say(program, "%s(", before);
    for (int i = 0; i < count; i++)
        say(program, "%d, ", (int)items[i]);
    say(program, ")");
}

static void say_layout(struct program *program, const struct tensor *tensor) {
    say_tuple(program, "", tensor->shape, tensor->rank);
    say_tuple(program, ", ", tensor->strides, tensor->rank);
}

/* Gives the file a tensor of this name and type, which is a copy of its next input. A launch over
 * no elements says that the input is fp32. */
static struct tensor *add_input(struct program *program, const char *name, const char *type,
                                struct tensor tensor) {
    say(program, "    assert_size_stride(in%u, ", program->input_count);
    say_layout(program, &tensor);
    say(program, ")\n    %s = empty_strided_cuda(", name);
    say_layout(program, &tensor);
    say(program, ", torch.%s)\n    affine.run(in%u, in%u, 0)\n    %s.copy_(in%u)\n", type,
        program->input_count, program->input_count, name, program->input_count);
    program->inputs[program->input_count] = tensor;
    return &program->inputs[program->input_count++];
}

/* States a result's layout, and returns an fp32 copy of it that must match the tensor's data. */
static struct tensor *add_output(struct program *program, const char *result,
                                 struct tensor tensor) {
    say(program, "    result = %s\n    assert_size_stride(result, ", result);
    say_layout(program, &tensor);
    say(program, ")\n    out%u = empty_strided_cuda(", program->output_count);
    say_layout(program, &tensor);
    say(program, ", torch.float32)\n    out%u.copy_(result)\n", program->output_count);
    memset(tensor.data, 0, (size_t)tensor.count * sizeof(float));
    program->outputs[program->output_count] = tensor;
    return &program->outputs[program->output_count++];
}

static kiln_status load(const struct program *program, kiln_plan **plan) {
    struct program whole = {0};
    say(&whole, "def call(args):\n    ");
    for (uint32_t i = 0; i < program->input_count; i++)
        say(&whole, "in%u, ", i);
    say(&whole, "= args\n%s    return (", program->body);
    for (uint32_t i = 0; i < program->output_count; i++)
        say(&whole, "out%u, ", i);
    say(&whole, ")\n");
    kiln_plan_options options = {sizeof options, KILN_PLAN_NO_TUNING, "model.py",
                                 .source = planned_file(whole.body)};
    return kiln_plan_create(program->host->runtime, &options, plan);
}

static kiln_arg on_device(struct host *host, const struct tensor *tensor, bool is_input) {
    uint64_t bytes = (uint64_t)tensor->count * sizeof(float);
    void *memory;
    assert_ok(kiln_allocate(host->runtime, bytes, &memory));
    assert_ok(is_input ? kiln_copy(host->runtime, NULL, memory, tensor->data, bytes)
                       : kiln_fill(host->runtime, NULL, memory, 0x7f, bytes));
    return kiln_tensor(memory, KILN_F32, tensor->rank, tensor->shape, tensor->strides);
}

static void compare(const struct program *program, uint32_t index, kiln_arg output,
                    float tolerance) {
    const struct tensor *wanted = &program->outputs[index];
    size_t bytes = (size_t)wanted->count * sizeof(float);
    float *got = test_malloc(bytes + 1);
    assert_ok(kiln_copy(program->host->runtime, NULL, got, output.as.data, bytes));
    for (int64_t i = 0; i < wanted->count; i++) {
        float want = wanted->data[i];
        if (got[i] != want && !(isnan(got[i]) && isnan(want)) &&
            !(fabsf(got[i] - want) <= tolerance))
            fail_msg("out%u[%d] is %g, not %g, in\n%s", index, (int)i, got[i], want, program->body);
    }
    test_free(got);
}

static void release(struct program *program) {
    for (uint32_t i = 0; i < program->input_count; i++)
        test_free(program->inputs[i].data);
    for (uint32_t i = 0; i < program->output_count; i++)
        test_free(program->outputs[i].data);
}

/* Each run has outputs of its own. */
static void check(struct program *program, float tolerance) {
    struct host *host = program->host;
    kiln_plan *plan;
    kiln_arg inputs[MOST_TENSORS], outputs[RUNS][MOST_TENSORS];
    assert_ok(load(program, &plan));
    kiln_instance *instance = planned_instance(plan);
    for (uint32_t i = 0; i < program->input_count; i++)
        inputs[i] = on_device(host, &program->inputs[i], true);
    for (int run = 0; run < RUNS; run++) {
        for (uint32_t i = 0; i < program->output_count; i++)
            outputs[run][i] = on_device(host, &program->outputs[i], false);
        assert_ok(kiln_instance_run(instance, NULL, inputs, program->input_count, outputs[run],
                                    program->output_count));
        for (uint32_t i = 0; i < program->output_count; i++)
            compare(program, i, outputs[run][i], tolerance);
    }
    for (uint32_t i = 0; i < program->input_count; i++)
        kiln_free(host->runtime, inputs[i].as.data);
    for (uint32_t i = 0; i < RUNS * program->output_count; i++)
        kiln_free(host->runtime, outputs[i % RUNS][i / RUNS].as.data);
    kiln_plan_destroy(plan);
    release(program);
}

/* ---- Convolutions ---- */

static const struct convolution {
    const char *type;
    int axes;
    int64_t input[MOST_AXES], weight[MOST_AXES], output[MOST_AXES];
    int64_t stride[3], padding[3], dilation[3], extra[3];
    int groups;
    bool is_transposed, has_bias, channels_last;
} convolutions[] = {
    /* clang-format off */
    {"float32", 2, {2, 3, 9, 8}, {20, 3, 3, 2}, {2, 20, 5, 7}, {2, 1}, {1, 0}, {1, 1}, {0}, 1, false, true, false},
    {"float16", 2, {1, 144, 4, 4}, {16, 72, 2, 1}, {1, 16, 4, 2}, {1, 2}, {1, 0}, {2, 1}, {0}, 2, false, false, true},
    {"float32", 2, {2, 18, 5, 6}, {18, 1, 3, 3}, {2, 18, 5, 6}, {1, 1}, {1, 1}, {1, 1}, {0}, 18, false, true, true},
    {"float32", 2, {1, 4, 3, 4}, {4, 9, 3, 2}, {1, 18, 6, 12}, {2, 3}, {1, 0}, {1, 2}, {1, 0}, 2, true, true, false},
    {"float64", 1, {3, 6, 7}, {6, 2, 4}, {3, 6, 14}, {2}, {1}, {1}, {0}, 3, true, false, true},
    {"float32", 3, {1, 2, 3, 4, 5}, {8, 2, 2, 3, 1}, {1, 8, 2, 4, 3}, {1, 1, 2}, {0, 1, 0}, {1, 1, 1}, {0}, 1, false, false, true},
    {"float16", 1, {2, 16, 4500}, {8, 16, 1}, {2, 8, 4500}, {1}, {0}, {1}, {0}, 1, false, true, true},
    /* clang-format on */
};

/* A transposed convolution links the same pairs of elements, with the two sides' parts swapped. */
static void convolve(const struct convolution *c, const struct tensor *x, const struct tensor *w,
                     struct tensor *y) {
    const struct tensor *near = c->is_transposed ? x : y, *far = c->is_transposed ? y : x;
    int64_t here[MOST_AXES] = {0};
    do {
        int64_t tap[MOST_AXES] = {here[1]};
        do {
            int64_t there[MOST_AXES] = {here[0],
                                        here[1] / (w->shape[0] / c->groups) * w->shape[1] + tap[1]};
            bool inside = true;
            for (int i = 0; i < c->axes; i++) {
                there[2 + i] =
                    here[2 + i] * c->stride[i] - c->padding[i] + tap[2 + i] * c->dilation[i];
                inside &= there[2 + i] >= 0 && there[2 + i] < far->shape[2 + i];
            }
            if (inside)
                *at(y, c->is_transposed ? there : here) +=
                    *at(x, c->is_transposed ? here : there) * *at(w, tap);
        } while (advance(tap + 1, w->shape + 1, w->rank - 1));
    } while (advance(here, near->shape, near->rank));
}

static void convolutions_of_every_kind(void **state) {
    for (const struct convolution *c = convolutions; c < convolutions + LENGTH(convolutions); c++) {
        struct program p = {.host = host_of(state)};
        int rank = 2 + c->axes, fastest = c->channels_last ? 1 : rank - 1;
        struct tensor *x = add_input(&p, "x", c->type, make_tensor(rank, c->input, fastest));
        struct tensor *w = add_input(&p, "w", c->type, make_tensor(rank, c->weight, fastest));
        struct tensor *bias = add_input(&p, "b", c->type, make_tensor(1, c->output + 1, 0));
        say_tuple(&p, "    y = extern_kernels.convolution(x, w, stride=", c->stride, c->axes);
        say_tuple(&p, ", padding=", c->padding, c->axes);
        say_tuple(&p, ", dilation=", c->dilation, c->axes);
        say_tuple(&p, ", output_padding=", c->extra, c->axes);
        say(&p, ", transposed=%s, groups=%d, bias=%s)\n", c->is_transposed ? "True" : "False",
            c->groups, c->has_bias ? "b" : "None");
        struct tensor *y = add_output(&p, "y", make_tensor(rank, c->output, fastest));
        convolve(c, x, w, y);
        for (int64_t i = 0; c->has_bias && i < y->count; i++)
            y->data[i] += bias->data[i / y->strides[1] % y->shape[1]];
        check(&p, 0);
    }
}

/* ---- Attention ---- */

static const struct attention {
    const char *type, *call;
    int64_t heads, shared, queries, keys, width, value_width;
    int64_t diagonal;
    double scale;
    bool has_bias;
} attentions[] = {
    /* clang-format off */
    {"float32", "efficient_attention(q, k, v, b, True, scale=0.3)", 2, 2, 19, 70, 24, 8, 70, 0.3, true},
    {"float32", "efficient_attention(q, k, v, None, True, 0.0, True)", 1, 1, 20, 45, 16, 16, 0, 0.25, false},
    {"float16", "flash_attention(q, k, v, 0.0, True)", 4, 2, 3, 80, 64, 64, 77, 0.125, false},
    {"float16", "flash_attention(q, k, v, is_causal=True)", 1, 1, 21, 4, 16, 16, -17, 0.25, false},
    {"float16", "cudnn_attention(q, k, v, b, True, 0.0, True)", 34, 1, 40, 40, 16, 16, 0, 0.25, true},
    {"float64", "flash_attention_for_cpu(q, k, v, attn_mask=b)", 1, 1, 5, 9, 4, 4, 9, 0.5, true},
    /* clang-format on */
};

/* One query, at `row`. */
static void attend(const struct attention *a, struct program *p, const int64_t *row) {
    const struct tensor *q = &p->inputs[0], *k = q + 1, *v = q + 2, *bias = q + 3;
    int64_t batch = row[0], head = row[1], shared = head / (a->heads / a->shared);
    double divisor = 0, totals[64] = {0};
    for (int64_t key = 0; key < a->keys && key <= row[2] + a->diagonal; key++) {
        double score = a->has_bias ? *at(bias, AXES(batch, head, row[2], key)) : 0;
        for (int64_t i = 0; i < a->width; i++)
            score += a->scale * *at(q, AXES(batch, head, row[2], i)) *
                     *at(k, AXES(batch, shared, key, i));
        divisor += exp(score);
        for (int64_t i = 0; i < a->value_width; i++)
            totals[i] += exp(score) * *at(v, AXES(batch, shared, key, i));
    }
    for (int64_t i = 0; divisor != 0 && i < a->value_width; i++)
        *at(&p->outputs[0], AXES(batch, head, row[2], i)) = (float)(totals[i] / divisor);
    *at(&p->outputs[1], row) = (float)log(divisor);
}

static void attention_of_every_kind(void **state) {
    for (const struct attention *a = attentions; a < attentions + LENGTH(attentions); a++) {
        struct program p = {.host = host_of(state)};
        add_input(&p, "q", a->type, make_tensor(4, AXES(2, a->heads, a->queries, a->width), 3));
        add_input(&p, "k", a->type, make_tensor(4, AXES(2, a->shared, a->keys, a->width), 3));
        add_input(&p, "v", a->type, make_tensor(4, AXES(2, a->shared, a->keys, a->value_width), 2));
        struct tensor *bias =
            add_input(&p, "b", a->type, make_tensor(4, AXES(2, 1, a->queries, a->keys), 3));
        /* The first query sees nothing, and the second only its last keys. */
        for (int64_t i = 0; i < 2 * a->keys - 2; i++)
            bias->data[i] = -INFINITY;
        say(&p, "    y = aten._scaled_dot_product_%s\n", a->call);
        add_output(&p, "y[0]", make_tensor(4, AXES(2, a->heads, a->queries, a->value_width), 3));
        const struct tensor *sums =
            add_output(&p, "y[1]", make_tensor(3, AXES(2, a->heads, a->queries), 2));
        if (!strstr(a->call, "for_cpu"))
            add_output(&p, "y[3]", make_tensor(1, AXES(2), 0));
        int64_t row[3] = {0};
        do
            attend(a, &p, row);
        while (advance(row, sums->shape, 3));
        check(&p, strcmp(a->type, "float16") == 0 ? 1e-3F : 2e-6F);
    }
}

/* ---- Sorting ---- */

static const struct sort {
    const char *type, *call;
    int64_t shape[3];
    int axis, kept;
    bool is_descending;
} sorts[] = {
    {"float32", "topk(x, 2)", {5, 3, 8}, 2, 2, true},
    {"float16", "topk.default(x, 70, 1, False)", {2, 130, 2}, 1, 70, false},
    {"float32", "sort.stable(x, stable=True, dim=0, descending=True)", {600, 1, 1}, 0, 600, true},
    {"float64", "sort(x)", {2, 2, 1}, 2, 1, false},
};

static bool goes_before(float a, float b, bool is_descending) {
    return is_descending ? goes_before(b, a, false) : a < b || (!isnan(a) && isnan(b));
}

static void place_element(const struct sort *s, struct program *p, const int64_t *index) {
    float own = *at(p->inputs, index);
    int64_t other[] = {index[0], index[1], index[2]}, *place = &other[s->axis], rank = 0;
    for (*place = 0; *place < s->shape[s->axis]; ++*place)
        rank += *place < index[s->axis] ? !goes_before(own, *at(p->inputs, other), s->is_descending)
                                        : goes_before(*at(p->inputs, other), own, s->is_descending);
    *place = rank;
    if (rank >= s->kept)
        return;
    *at(&p->outputs[0], other) = own;
    *at(&p->outputs[1], other) = (float)index[s->axis];
}

static void sorts_are_stable_and_put_nan_highest(void **state) {
    for (const struct sort *s = sorts; s < sorts + LENGTH(sorts); s++) {
        struct program p = {.host = host_of(state)};
        struct tensor *x = add_input(&p, "x", s->type, make_tensor(3, s->shape, 1));
        for (int64_t i = 3; i < x->count; i += 23)
            x->data[i] = NAN;
        int64_t shape[] = {s->shape[0], s->shape[1], s->shape[2]}, index[3] = {0};
        shape[s->axis] = s->kept;
        say(&p, "    y = aten.%s\n", s->call);
        add_output(&p, "y[0]", make_tensor(3, shape, 2));
        add_output(&p, "y[1]", make_tensor(3, shape, 0));
        do
            place_element(s, &p, index);
        while (advance(index, s->shape, 3));
        check(&p, 0);
    }
}

/* ---- Products ---- */

static void products_scaled_summed_and_as_a_convolution(void **state) {
    struct program p = {.host = host_of(state)};
    struct tensor *a = add_input(&p, "a", "float8_e4m3fn", make_tensor(2, AXES(5, 32), 1));
    struct tensor *b = add_input(&p, "b", "float8_e5m2", make_tensor(2, AXES(32, 18), 0));
    struct tensor *rows = add_input(&p, "r", "float32", make_tensor(2, AXES(5, 1), 1));
    struct tensor *columns = add_input(&p, "c", "float32", make_tensor(2, AXES(1, 18), 1));
    say(&p, "    y = extern_kernels._scaled_mm(a, b, r, c, c, out_dtype=torch.float32)\n"
            "    z = extern_kernels._mm_plus_mm(in0, in1, r, c)\n"
            "    w = empty_strided_cuda((5, 18, 1, 1), (18, 1, 1, 1), torch.float32)\n"
            "    extern_kernels.conv1x1_via_mm(in0.view(5, 32, 1, 1),\n"
            "        reinterpret_tensor(in1, (18, 32, 1, 1), (32, 1, 1, 1)), out=w)\n");
    struct tensor *scaled = add_output(&p, "y", make_tensor(2, AXES(5, 18), 1));
    struct tensor *summed = add_output(&p, "z", make_tensor(2, AXES(5, 18), 1));
    struct tensor *plain = add_output(&p, "w.view(5, 18)", make_tensor(2, AXES(5, 18), 1));
    int64_t index[2] = {0};
    do {
        for (int64_t i = 0; i < 32; i++)
            *at(plain, index) += *at(a, AXES(index[0], i)) * *at(b, AXES(i, index[1]));
        float outer = *at(rows, index) * *at(columns, index);
        *at(scaled, index) = *at(plain, index) * outer + *at(columns, index);
        *at(summed, index) = *at(plain, index) + outer;
    } while (advance(index, plain->shape, 2));
    check(&p, 0);
}

/* ---- Refusals ---- */

#define CONVOLVE(w, stride, groups) \
    "aten.convolution(x, " w ", None, [" stride "], [0], [1], False, [0], " groups ")"

static void mistakes_are_refused_before_anything_runs(void **state) {
    static const struct {
        const char *call;
        kiln_status status;
        const char *words;
    } mistakes[] = {
        {CONVOLVE("x", "1", "1"), KILN_ERROR_ARGUMENT,
         "axis 1 of the convolution's result has 4 elements, and needs 2"},
        {CONVOLVE("x", "1", "2"), KILN_ERROR_ARGUMENT, "not for 4 channels in 2 groups"},
        {CONVOLVE("x", "0", "1"), KILN_ERROR_ARGUMENT, "stride is 0"},
        {CONVOLVE("x", "1, 1, 1", "1"), KILN_ERROR_COMPILE, "over 2 axes has a setting for 3"},
        {CONVOLVE("x.view(4, 4, 2, 3)", "1", "1") "[1]", KILN_ERROR_COMPILE, "no result 1"},
        {"aten.topk(x, 5)[0]", KILN_ERROR_ARGUMENT, "4 elements have no top 5"},
        {"aten.topk(x, 2)[1]", KILN_ERROR_ARGUMENT, "axis 3 of the sorted indices"},
        {"aten.sort(x, 4)[0]", KILN_ERROR_COMPILE, "no axis 4"},
        {"aten._scaled_dot_product_flash_attention(x, *[x.view(2, 3, 4, 4)] * 2)[0]",
         KILN_ERROR_ARGUMENT, "4 heads of queries cannot share 3"},
        {"aten._scaled_dot_product_flash_attention(x, x, x.view(2, 4, 4, 3))[0]",
         KILN_ERROR_ARGUMENT, "axis 2 of the values"},
        {"aten._scaled_dot_product_flash_attention(x, x, x, 0.1)[0]", KILN_ERROR_NOT_FOUND,
         "externals: aten._scaled_dot_product_flash_attention"},
    };
    for (uint32_t i = 0; i < LENGTH(mistakes); i++) {
        struct program p = {.host = host_of(state)};
        struct tensor *x = add_input(&p, "x", "float32", make_tensor(4, AXES(2, 4, 3, 4), 3));
        add_output(&p, mistakes[i].call, make_tensor(4, x->shape, 3));
        kiln_plan *plan;
        kiln_status status = load(&p, &plan);
        if (status == KILN_OK)
            status = kiln_plan_compile(plan, ARGS(kiln_tensor(NULL, KILN_F32, 4, x->shape, NULL)));
        assert_refused(status, mistakes[i].status, mistakes[i].words);
        assert_non_null(strstr(kiln_last_error(), "107"));
        release(&p);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(convolutions_of_every_kind),
        ON_BOTH(attention_of_every_kind),
        ON_BOTH(sorts_are_stable_and_put_nan_highest),
        ON_BOTH(products_scaled_summed_and_as_a_convolution),
        ON_CPU(mistakes_are_refused_before_anything_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
