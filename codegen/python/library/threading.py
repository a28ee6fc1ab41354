"""An interpreter has one thread."""

from contextlib import nullcontext as Lock, nullcontext as RLock


class local: ...
