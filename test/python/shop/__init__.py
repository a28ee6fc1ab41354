from .parts import *
from .parts.gears import TEETH

UNLISTED = 1
__all__ = ["TEETH"]
__all__ += ["coils"]
