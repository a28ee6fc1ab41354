"""The evaluator loads no libraries, so code that probes for one is told that it is not there."""


def CDLL(name, *arguments, **options):
    raise OSError(f"{name}: Kiln's evaluator cannot load a library")
