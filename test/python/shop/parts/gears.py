from . import springs

TEETH = 12


def wound():
    return springs.turns() + 1
