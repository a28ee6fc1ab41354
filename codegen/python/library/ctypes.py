"""The evaluator loads no libraries, and says so as a machine without them would."""


def CDLL(name, *args, **options):
    raise OSError(f"{name}: the evaluator cannot load libraries")
