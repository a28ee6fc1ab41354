import triton
import triton.language as tl


@triton.jit
def control(x, n, STEPS: tl.constexpr = 3):
    p = tl.program_id(0)
    if p >= n:
        return
    value, count = tl.load(x + p), 0
    while value > 1 and count < 9:
        value = tl.sqrt(value) if count % 2 else value / 2
        count += 1
    for k in tl.static_range(STEPS):
        count ^= (p << k) // -3
    tl.device_assert(count != 5, "five")
    tl.store(x + p, tl.where(count > 2, value, count.to(tl.float32, bitcast=True)))
