"""What belongs to NVIDIA's target: its registers and its own fp8 format."""

import triton
import triton.language as tl
from triton.language.extra.cuda import _arch


@triton.jit
def globaltimer():
    return tl.inline_asm_elementwise("mov.u64 $0, %globaltimer;", "=l", [], tl.int64, False, 1)


@triton.jit
def smid():
    return tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, True, 1)


@triton.jit
def _control_dependents(action):
    """Before sm_90, and on the CPU, launches never overlap: there is nothing to control."""
    if _arch() >= 90:
        tl.inline_asm_elementwise(
            f"griddepcontrol.{action}; mov.u32 $0, 0;", "=r", [], tl.int32, False, 1
        )


@triton.jit
def gdc_wait():
    _control_dependents("wait")


@triton.jit
def gdc_launch_dependents():
    _control_dependents("launch_dependents")


@triton.jit
def _from_float8e4b15(x):
    """It has float16's bias, with one bit less of exponent, and no infinity or NaN."""
    bits = x.to(tl.uint8, bitcast=True).to(tl.uint16)
    return (((bits & 0x80) << 8) | ((bits & 0x7F) << 7)).to(tl.float16, bitcast=True)


@triton.jit
def _to_float8e4b15(x):
    """Saturates at 1.75, and rounds ties away from zero."""
    if x.dtype != tl.float16:
        x = x.to(tl.float32).to(tl.float16, fp_downcast_rounding="rtz")
    bits = x.to(tl.uint16, bitcast=True)
    magnitude = (tl.minimum(bits & 0x7FFF, 0x3F00) + 0x40) >> 7
    return (((bits >> 8) & 0x80) | magnitude).to(tl.uint8).to(tl.float8e4b15, bitcast=True)


@triton.jit
def convert_custom_float8_sm80(arg, dst_ty, fp_downcast_rounding=None):
    return arg.to(dst_ty)


convert_custom_float8_sm70 = convert_custom_float8_sm80
