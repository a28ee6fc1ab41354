"""Questions about the target that kernels may ask too."""

# Under a public name, this would put the whole device in the key of any kernel that uses `tl` whole.
import triton as _triton


@_triton.constexpr_function
def current_target():
    return _triton.runtime.driver.active.get_current_target()


@_triton.constexpr_function
def is_cuda():
    return True


@_triton.constexpr_function
def cuda_capability_geq(major, minor=0):
    return _triton._device.capability >= 10 * major + minor


@_triton.constexpr_function
def is_hip():
    return False


is_hip_cdna3 = is_hip_cdna4 = is_hip
