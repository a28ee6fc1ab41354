"""The library never prints, so warnings go nowhere."""

from contextlib import nullcontext as _nullcontext

warn = filterwarnings = simplefilter = print


def catch_warnings(**options):
    return _nullcontext([])
