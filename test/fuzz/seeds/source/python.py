import dataclasses, enum, functools, math
import triton
import triton.language as tl


class Mode(enum.IntEnum):
    FAST = 1


@dataclasses.dataclass
class Shape:
    rows: int = 0b100


@functools.lru_cache
def width(*sizes, scale=2.5):
    try:
        table = {f"{s:>#6x}": s**2 for s in sorted(sizes)[::-1] if s % 3}
        return int(math.log2(sum(table.values())) * scale) + len("%5.2f\N{DIGIT ONE}" % scale)
    except (KeyError, ZeroDivisionError) as error:
        raise ValueError(str(error).split())


@triton.autotune([triton.Config({"B": b}, num_warps=w) for b in (16, 32) for w in (1,)], key=["n"])
@triton.heuristics({"EVEN": lambda a: a["n"] % a["B"] == 0})
@triton.jit(do_not_specialize=["n"])
def python(x, n, B: tl.constexpr, EVEN: tl.constexpr, W: tl.constexpr = width(Shape().rows, +Mode.FAST)):
    tl.store(x + tl.arange(0, B), W, None if EVEN else tl.arange(0, B) < n)
