// A C++ host, which calls softmax.py through a typed function that `kiln wrap` generates.
// CMakeLists.txt, in the folder above, builds it.
#include "ops.h"

#include <cmath>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

void check(kiln_status status) {
    if (status != KILN_OK)
        throw std::runtime_error(kiln_last_error());
}

template <typename T> using Owner = std::unique_ptr<T, void (*)(T *)>;

Owner<kiln_runtime> make_runtime() {
    kiln_runtime *runtime;
    check(kiln_runtime_create(nullptr, &runtime));
    return {runtime, kiln_runtime_destroy};
}

class DeviceVector {
  public:
    DeviceVector(kiln_runtime *runtime, const std::vector<float> &values)
        : runtime_(runtime), count_(values.size()) {
        void *memory;
        check(kiln_allocate(runtime, bytes(), &memory));
        memory_.reset(static_cast<float *>(memory), [=](float *data) { kiln_free(runtime, data); });
        check(kiln_copy(runtime, nullptr, memory, values.data(), bytes()));
    }

    operator kiln_f32_buffer() const {
        return {memory_.get(), static_cast<int64_t>(count_)};
    }

    std::vector<float> read() const {
        std::vector<float> values(count_);
        check(kiln_copy(runtime_, nullptr, values.data(), memory_.get(), bytes()));
        return values;
    }

  private:
    size_t bytes() const {
        return count_ * sizeof(float);
    }

    kiln_runtime *runtime_;
    size_t count_;
    std::shared_ptr<float> memory_;
};

} // namespace

int main() try {
    Owner<kiln_runtime> runtime = make_runtime();
    ops_wrapper ops;
    check(ops_open(&ops, runtime.get()));
    Owner<ops_wrapper> closer(&ops, ops_close);

    DeviceVector x(runtime.get(), {0, std::log(3.0f), 5, 5});
    DeviceVector out(runtime.get(), std::vector<float>(4));
    check(ops_softmax(&ops, nullptr, out, x, 2, 2));

    std::cout.precision(4);
    for (float probability : out.read())
        std::cout << probability << '\n';
} catch (const std::exception &error) {
    std::cerr << "host: " << error.what() << '\n';
    return 1;
}
