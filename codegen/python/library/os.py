"""The environment holds only what the host supplies."""

import _interpreter

environ = _interpreter.environment()
name = "posix"
sep = "/"


def getenv(key, default=None):
    return environ.get(key, default)
