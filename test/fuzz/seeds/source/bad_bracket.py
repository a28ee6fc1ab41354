import triton
@triton.jit
def f(x):
    x = (1,
  ]
