import shop.parts.gears

coils = 2


def turns():
    from ..parts.gears import TEETH

    return coils * TEETH * shop.UNLISTED
