from collections import namedtuple as _namedtuple

version_info = _namedtuple("version_info", "major minor micro releaselevel serial")(
    3, 12, 0, "final", 0
)
version = "3.12.0"
platform = "linux"
byteorder = "little"
maxsize = 2**63 - 1
float_info = _namedtuple("float_info", "max min epsilon")(
    1.7976931348623157e308, 2.0**-1022, 2.0**-52
)
