/* Calls a kernel that doubles the first n numbers, in whatever form it was wrapped. */
#include "expect.h"
#include "one.h"

int main(void) {
    kiln_runtime *runtime;
    one_wrapper one;
    void *x;
    OK(kiln_runtime_create(NULL, &runtime));
    OK(kiln_allocate(runtime, 3 * sizeof(float), &x));
    OK(kiln_copy(runtime, NULL, x, (float[]){1, 2, 3}, 3 * sizeof(float)));

    OK(one_open(&one, runtime));
    OK(one_twice(&one, NULL, (kiln_f32_buffer){x, 3}, 2));
    EXPECT(HOLDS(runtime, NULL, x, float, 2, 4, 3));

    one_close(&one);
    OK(kiln_free(runtime, x));
    kiln_runtime_destroy(runtime);
    return 0;
}
