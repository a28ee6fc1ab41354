"""The values that Inductor's metadata is written with, in current and older spellings."""


class _Hint:
    def __init__(self, name):
        self.name = name


class ReductionHint:
    INNER = _Hint("INNER")
    OUTER = _Hint("OUTER")
    OUTER_TINY = _Hint("OUTER_TINY")
    DEFAULT = _Hint("DEFAULT")


class TileHint:
    SQUARE = _Hint("SQUARE")
    DEFAULT = _Hint("DEFAULT")


class AutotuneHint:
    ONE_ELEMENT_PER_THREAD = ELEMENTS_PER_WARP_32 = _Hint("ONE_ELEMENT_PER_THREAD")


class DeviceProperties:
    """The card that the file was made on. Kiln asks the one that it runs on."""

    def __init__(self, *facts, **named_facts):
        pass


class AttrsDescriptor:
    def __init__(self, divisible_by_16=(), equal_to_1=(), *others, **named_others):
        self.divisible_by_16 = divisible_by_16
        self.equal_to_1 = equal_to_1

    @staticmethod
    def from_dict(data):
        properties = data.get("arg_properties", {})
        return AttrsDescriptor(
            properties.get("tt.divisibility", ()), properties.get("tt.equal_to", ())
        )


instance_descriptor = AttrsDescriptorWrapper = AttrsDescriptor
