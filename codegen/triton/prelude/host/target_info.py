"""Questions about the target that kernels may ask too."""

import triton


@triton.constexpr_function
def current_target():
    return triton.runtime.driver.active.get_current_target()


@triton.constexpr_function
def is_cuda():
    return True


@triton.constexpr_function
def cuda_capability_geq(major, minor=0):
    return triton._device.capability >= 10 * major + minor


@triton.constexpr_function
def is_hip():
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip
