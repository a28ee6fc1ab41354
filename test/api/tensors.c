/* Tensors from elsewhere: DLPack, against its own header, and safetensors files. */
#include "test/support/host.h"
#include "test/support/weights.h"

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- DLPack ---- */

static const char column_source[] =
    "@triton.heuristics({'STEP': lambda args: args['x'].stride(0)})\n"
    "@triton.jit\n"
    "def first_column(x, out, STEP: tl.constexpr):\n"
    "    row = tl.arange(0, 2)\n"
    "    tl.store(out + row, tl.load(x + row * STEP))\n";

static DLDevice device_of(const struct host *host) {
    const kiln_runtime_info *info = kiln_runtime_describe(host->runtime);
    return (DLDevice){info->device == KILN_DEVICE_CPU ? kDLCPU : kDLCUDA, (int)info->ordinal};
}

static kiln_arg from_dlpack(DLTensor tensor) {
    kiln_arg arg;
    assert_ok(kiln_from_dlpack(&tensor, &arg));
    return arg;
}

static void a_dlpack_view_is_an_argument(void **state) {
    struct host *host = host_of(state);
    kiln_kernel *kernel = host_kernel(host_module(host, column_source), "first_column", "1", NULL);
    kiln_arg storage = host_buffer(host, KILN_F32, 8, (float[]){0, 1, 2, 3, 4, 5, 6, 7});
    kiln_arg result = host_buffer(host, KILN_F32, 2, NULL);
    DLTensor view = {.data = storage.as.data,
                     .device = device_of(host),
                     .ndim = 2,
                     .dtype = {kDLFloat, 32, 1},
                     .shape = (int64_t[]){2, 3},
                     .strides = (int64_t[]){4, 1},
                     .byte_offset = sizeof(float)};
    DLTensor out = {.data = result.as.data,
                    .device = device_of(host),
                    .ndim = 1,
                    .dtype = {kDLFloat, 32, 1},
                    .shape = (int64_t[]){2}};
    assert_ok(kiln_launch(kernel, NULL, ARGS(from_dlpack(view), from_dlpack(out))));
    assert_float_equal(host_read_float(host, result, 0), 1, 0);
    assert_float_equal(host_read_float(host, result, 1), 5, 0);

    view.device = (DLDevice){kDLCUDA, 7};
    assert_refused(kiln_launch(kernel, NULL, ARGS(from_dlpack(view), from_dlpack(out))),
                   KILN_ERROR_ARGUMENT, "argument 'x': it is on GPU 7");
}

static void a_plan_reads_and_writes_dlpack_tensors(void **state) {
    struct host *host = host_of(state);
    kiln_plan *plan;
    kiln_instance *instance;
    kiln_plan_value x = {.size = sizeof x, .name = "x", .dtype = KILN_F32, .shape = "n"};
    kiln_plan_value y = {
        .size = sizeof y, .name = "y", .dtype = KILN_F32, .shape = "n", .device = KILN_ON_HOST};
    assert_ok(kiln_plan_create(host->runtime, NULL, &plan));
    assert_ok(kiln_plan_declare(plan, KILN_INPUT, &x));
    assert_ok(kiln_plan_declare(plan, KILN_OUTPUT, &y));
    assert_ok(kiln_plan_add_copy(plan, "y", "x"));
    assert_ok(kiln_plan_finish(plan));
    assert_ok(kiln_instance_create(plan, NULL, &instance));

    float numbers[] = {1, 2, 3}, copy[3];
    int64_t shape[] = {3};
    void *memory = host_buffer(host, KILN_F32, 3, numbers).as.data;
    DLTensor input = {memory, device_of(host), 1, {kDLFloat, 32, 1}, shape, NULL, 0};
    DLTensor output = {copy, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
    assert_ok(
        kiln_instance_run(instance, NULL, ARGS(from_dlpack(input)), ARGS(from_dlpack(output))));
    assert_memory_equal(copy, numbers, sizeof copy);

    input.dtype.code = kDLInt;
    assert_refused(
        kiln_instance_run(instance, NULL, ARGS(from_dlpack(input)), ARGS(from_dlpack(output))),
        KILN_ERROR_ARGUMENT, "i32");
}

static void count_release(void *count) {
    ++*(int *)count;
}

static void a_tensor_is_lent_as_dlpack(void **state) {
    struct host *host = host_of(state);
    void *memory = host_buffer(host, KILN_BF16, 6, NULL).as.data, *lent;
    int64_t shape[] = {2, 3};
    kiln_arg tensor = kiln_tensor(memory, KILN_BF16, 2, shape, NULL);
    int releases = 0;
    assert_ok(kiln_to_dlpack(host->runtime, &tensor, count_release, &releases, &lent));
    shape[0] = -1;

    DLManagedTensor *managed = lent;
    const DLTensor *got = &managed->dl_tensor;
    assert_ptr_equal((char *)got->data + got->byte_offset, memory);
    assert_int_equal(got->device.device_type, device_of(host).device_type);
    assert_memory_equal(&got->dtype, (&(DLDataType){kDLBfloat, 16, 1}), sizeof got->dtype);
    assert_int_equal(got->ndim, 2);
    assert_memory_equal(got->shape, ((int64_t[]){2, 3}), sizeof shape);
    assert_memory_equal(got->strides, ((int64_t[]){3, 1}), sizeof shape);
    assert_int_equal(releases, 0);
    managed->deleter(managed);
    assert_int_equal(releases, 1);
}

static void every_type_that_dlpack_has_comes_back(void **state) {
    struct host *host = host_of(state);
    for (kiln_dtype dtype = KILN_BOOL; kiln_dtype_size(dtype); dtype++) {
        kiln_arg buffer = kiln_buffer(host, dtype, 5);
        void *lent;
        kiln_status status = kiln_to_dlpack(host->runtime, &buffer, NULL, NULL, &lent);
        if (dtype == KILN_F8E4B15) {
            assert_refused(status, KILN_ERROR_UNSUPPORTED, "fp8e4b15");
            continue;
        }
        assert_ok(status);
        DLManagedTensor *managed = lent;
        kiln_arg back = from_dlpack(managed->dl_tensor);
        assert_int_equal(back.dtype, dtype);
        assert_int_equal(back.device, KILN_ON_HOST);
        assert_int_equal(back.shape[0], 5);
        managed->deleter(managed);
    }
}

static void what_dlpack_has_and_kiln_lacks_is_refused(void **state) {
    struct host *host = host_of(state);
    int64_t size[] = {4}, negative[] = {-1};
    const DLDevice cpu = {kDLCPU, 0};
    const DLDataType f32 = {kDLFloat, 32, 1};
    const struct {
        DLTensor tensor;
        kiln_status status;
        const char *words;
    } cases[] = {
        {{host, cpu, 1, {kDLComplex, 64, 1}, size, NULL, 0}, KILN_ERROR_UNSUPPORTED, "code 5"},
        {{host, cpu, 1, {kDLInt, 4, 1}, size, NULL, 0}, KILN_ERROR_UNSUPPORTED, "4 bits"},
        {{host, cpu, 1, {kDLFloat, 32, 4}, size, NULL, 0}, KILN_ERROR_UNSUPPORTED, "4 lanes"},
        {{host, {kDLROCM, 0}, 1, f32, size, NULL, 0}, KILN_ERROR_UNSUPPORTED, "device type 10"},
        {{host, {kDLCUDA, -1}, 1, f32, size, NULL, 0}, KILN_ERROR_ARGUMENT, "ordinal -1"},
        {{host, cpu, 256, f32, size, NULL, 0}, KILN_ERROR_ARGUMENT, "256 axes"},
        {{host, cpu, 1, f32, NULL, NULL, 0}, KILN_ERROR_ARGUMENT, "no shape"},
        {{host, cpu, 1, f32, size, negative, 0}, KILN_ERROR_ARGUMENT, "negative"},
    };
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        kiln_arg arg = kiln_int(1);
        assert_refused(kiln_from_dlpack(&cases[i].tensor, &arg), cases[i].status, cases[i].words);
        assert_int_equal(arg.kind, KILN_ARG_DEFAULT);
    }
    void *lent;
    kiln_arg number = kiln_int(1);
    assert_refused(kiln_to_dlpack(host->runtime, &number, NULL, NULL, &lent), KILN_ERROR_ARGUMENT,
                   "an integer is not a tensor");
}

/* ---- Safetensors ---- */

static const char *write_weights(struct host *host, const char *header, const void *data,
                                 size_t bytes) {
    return weights_write(host_write_file(host, "weights.safetensors", ""), header, data, bytes);
}

static const char sample_header[] =
    "{'__metadata__': {'format': 'pt'},"
    " 'layer.weight': {'dtype': 'F32', 'shape': [2, 1], 'data_offsets': [3, 11]},"
    " 'empty': {'dtype': 'BF16', 'shape': [0, 9], 'data_offsets': [3, 3]},"
    " 'step': {'dtype': 'U8', 'shape': [], 'data_offsets': [11, 12]},"
    " 'mask': {'dtype': 'BOOL', 'shape': [3], 'data_offsets': [0, 3]}}   ";
static const unsigned char sample_data[] = {1, 0, 1, 0, 0, 0xc0, 0x3f, 0, 0, 0, 0xc0, 42};

static void weights_arrive_aligned_on_the_device(void **state) {
    struct host *host = host_of(state);
    const char *path = write_weights(host, sample_header, sample_data, sizeof sample_data);
    kiln_weights *weights;
    assert_ok(kiln_weights_load(host->runtime, path, &weights));
    const kiln_weights_info *info = kiln_weights_describe(weights);
    assert_int_equal(info->tensor_count, 4);
    assert_string_equal(info->tensors[0].name, "mask");
    assert_string_equal(kiln_weights_metadata(weights, "format"), "pt");
    assert_null(kiln_weights_metadata(weights, "mask"));

    kiln_arg tensor;
    assert_ok(kiln_weights_find(weights, "layer.weight", &tensor));
    assert_int_equal(tensor.dtype, KILN_F32);
    assert_int_equal(tensor.rank, 2);
    assert_memory_equal(tensor.shape, ((int64_t[]){2, 1}), 2 * sizeof(int64_t));
    assert_int_equal(tensor.as.u % 256, 0);
    assert_float_equal(host_read_float(host, tensor, 0), 1.5, 0);
    assert_float_equal(host_read_float(host, tensor, 1), -2, 0);

    uint8_t step;
    assert_ok(kiln_weights_find(weights, "step", &tensor));
    assert_ok(kiln_copy(host->runtime, NULL, &step, tensor.as.data, 1));
    assert_int_equal(step, 42);
    assert_refused(kiln_weights_find(weights, "bias", &tensor), KILN_ERROR_NOT_FOUND,
                   "weights.safetensors has no tensor named 'bias'");
    kiln_weights_destroy(weights);
}

static void a_large_tensor_arrives_whole(void **state) {
    struct host *host = host_of(state);
    enum {
        COUNT = 1200000
    };
    int64_t *numbers = calloc(2 * COUNT, sizeof *numbers), *copy = numbers + COUNT;
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i;
    const char *header =
        "{'n': {'dtype': 'I64', 'shape': [1200000], 'data_offsets': [0, 9600000]}}";
    kiln_weights *weights;
    assert_ok(kiln_weights_load(host->runtime, write_weights(host, header, numbers, COUNT * 8),
                                &weights));
    void *memory = kiln_weights_describe(weights)->tensors[0].value.as.data;
    assert_ok(kiln_copy(host->runtime, NULL, copy, memory, COUNT * 8));
    assert_int_equal(memcmp(copy, numbers, COUNT * 8), 0);
    kiln_weights_destroy(weights);
    free(numbers);
}

#define TENSOR(name, dtype, shape, offsets) \
    "'" name "': {'dtype': '" dtype "', 'shape': " shape ", 'data_offsets': " offsets "}"

static void an_unsound_header_is_refused(void **state) {
    struct host *host = host_of(state);
    static const char *const cases[][2] = {
        {"", "at byte 0 of its header"},
        {"[]", "not a JSON object"},
        {"{}", "its last 8 bytes belong to no tensor"},
        {"{'a': 1}", "'a' needs a dtype, a shape and two data_offsets"},
        {"{'__metadata__': {'epoch': 3}}", "'epoch' in its __metadata__ is not a string"},
        {"{" TENSOR("a", "F32", "[2]", "[0, 8, 8]") "}", "two data_offsets"},
        {"{" TENSOR("a", "F32", "[2]", "[0, 8.0]") "}", "two data_offsets"},
        {"{" TENSOR("a", "F32", "[2]", "[-8, 0]") "}", "claims bytes -8 to 0"},
        {"{" TENSOR("a", "F32", "[2]", "[8, 0]") "}", "claims bytes 8 to 0"},
        {"{" TENSOR("a", "F32", "[3]", "[0, 12]") "}", "0 to 12, and the data has 8"},
        {"{" TENSOR("a", "F32", "[2]", "[0, 18446744073709551615]") "}", "too big"},
        {"{" TENSOR("a", "F16", "[2]", "[0, 8]") "}", "has 8 bytes, and its shape and type need 4"},
        {"{" TENSOR("a", "F32", "2", "[0, 8]") "}", "not a list"},
        {"{" TENSOR("a", "F32", "['2']", "[0, 8]") "}", "axis 0 of 'a' is not an integer"},
        {"{" TENSOR("a", "F32", "[-2, -1]", "[0, 8]") "}", "negative"},
        {"{" TENSOR("a", "F32", "[4611686018427387906]", "[0, 8]") "}", "larger than any memory"},
        {"{" TENSOR("a", "F32", "[1]", "[4, 8]") "}", "'a' starts at byte 4"},
        {"{" TENSOR("a", "F32", "[2]", "[0, 8]") "," TENSOR("b", "F32", "[1]", "[4, 8]") "}",
         "'b' starts at byte 4, and those before it end at 8"},
        {"{" TENSOR("a", "F32", "[1]", "[0, 4]") "," TENSOR("a", "F32", "[1]", "[4, 8]") "}",
         "duplicate"},
    };
    kiln_weights *weights;
    for (uint32_t i = 0; i < LENGTH(cases); i++) {
        const char *path = write_weights(host, cases[i][0], sample_data, 8);
        assert_refused(kiln_weights_load(host->runtime, path, &weights), KILN_ERROR_SYNTAX,
                       cases[i][1]);
        assert_null(weights);
    }
    const char *path =
        write_weights(host, "{" TENSOR("z", "C64", "[1]", "[0, 8]") "}", sample_data, 8);
    assert_refused(kiln_weights_load(host->runtime, path, &weights), KILN_ERROR_UNSUPPORTED,
                   "'z' has the type 'C64'");
}

static void another_kind_of_file_is_refused(void **state) {
    struct host *host = host_of(state);
    kiln_weights *weights;
    const char *pointer = host_write_file(host, "pointer", "version https://git-lfs.github.com\n");
    assert_refused(kiln_weights_load(host->runtime, pointer, &weights), KILN_ERROR_SYNTAX,
                   "it looks like a Git LFS pointer");
    const char *archive = host_write_file(host, "model.pt", "PK\3\4 and so on");
    assert_refused(kiln_weights_load(host->runtime, archive, &weights), KILN_ERROR_SYNTAX,
                   "it looks like a zip file");
    const char *other = host_write_file(host, "other", "something else");
    assert_refused(kiln_weights_load(host->runtime, other, &weights), KILN_ERROR_SYNTAX,
                   "it has 14 bytes, and claims a header of");
    assert_refused(kiln_weights_load(host->runtime, host->folder, &weights), KILN_ERROR_IO,
                   "cannot read");
    assert_refused(kiln_weights_load(host->runtime, "absent", &weights), KILN_ERROR_NOT_FOUND,
                   "absent");

    char nested[100000] = "";
    memset(nested, '[', sizeof nested - 1);
    assert_refused(kiln_weights_load(host->runtime, write_weights(host, nested, "", 0), &weights),
                   KILN_ERROR_SYNTAX, "depth");

    const char *path = write_weights(host, "", "", 0);
    FILE *file = fopen(path, "wb");
    fwrite(&(uint64_t){100000001}, 8, 1, file);
    fclose(file);
    assert_int_equal(truncate(path, 100000100), 0);
    assert_refused(kiln_weights_load(host->runtime, path, &weights), KILN_ERROR_LIMIT,
                   "WEIGHTS_MAX_HEADER_BYTES");
}

static void a_file_cut_anywhere_is_refused(void **state) {
    struct host *host = host_of(state);
    const char *path = write_weights(host, sample_header, sample_data, sizeof sample_data);
    for (off_t size = 8 + strlen(sample_header) + sizeof sample_data; size-- > 0;) {
        kiln_weights *weights;
        assert_int_equal(truncate(path, size), 0);
        assert_refused(kiln_weights_load(host->runtime, path, &weights), KILN_ERROR_SYNTAX,
                       "is not a sound safetensors file");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_BOTH(a_dlpack_view_is_an_argument),
        ON_BOTH(a_plan_reads_and_writes_dlpack_tensors),
        ON_BOTH(a_tensor_is_lent_as_dlpack),
        ON_CPU(every_type_that_dlpack_has_comes_back),
        ON_CPU(what_dlpack_has_and_kiln_lacks_is_refused),
        ON_BOTH(weights_arrive_aligned_on_the_device),
        ON_BOTH(a_large_tensor_arrives_whole),
        ON_CPU(an_unsound_header_is_refused),
        ON_CPU(another_kind_of_file_is_refused),
        ON_CPU(a_file_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
