"""An interpreter has one thread."""

from contextlib import nullcontext as Lock
from contextlib import nullcontext as RLock


class local: ...
