"""What the cases here share.

They hold in Python itself too: with `packaging` installed, run `python3 test/python/checks.py`.
"""


def same(actual, expected):
    """Stricter than ==, which would not tell 1 from 1.0 or True."""
    assert repr(actual) == repr(expected), f"{actual!r} is not {expected!r}"


def raises(kind, function, *args):
    try:
        result = function(*args)
    except kind:
        return
    raise AssertionError(f"got {result!r} instead of {kind.__name__}")


if __name__ == "__main__":
    import pathlib

    for path in sorted(pathlib.Path(__file__).parent.glob("*_cases.py")):
        for name, case in vars(__import__(path.stem)).items():
            if name.startswith("test_"):
                case()
                print(path.name, name)
