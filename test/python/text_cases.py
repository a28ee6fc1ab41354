from checks import raises, same


def test_indexing_counts_characters():
    word = "größe"
    same(
        (len(word), word[2], word[-2:], word[::-1], list(word)[3], word.find("e")),
        (5, "ö", "ße", "eßörg", "ß", 4),
    )
    same(
        ("abcdef"[1:5:2], "abc"[5:], "abc"[-9:2], b"ab"[1], b"ab" + b"\n"),
        ("bd", "", "ab", 98, b"ab\n"),
    )
    raises(IndexError, lambda: "abc"[3])


def test_bytes_come_from_hexadecimal():
    same(list(bytes.fromhex(" 00fF\n0b ")), [0, 255, 11])
    for text in ("0", "0g", "0 0", "-1"):
        raises(ValueError, bytes.fromhex, text)


def test_splitting_and_joining():
    same(
        (" a  b c ".split(), " a  b c ".split(None, 1), " a  b c ".rsplit(None, 1)),
        (["a", "b", "c"], ["a", "b c "], [" a  b", "c"]),
    )
    same(
        ("a.b.c".split(".", 1), "a.b.c".rsplit(".", 1), "".split(","), "".split()),
        (["a", "b.c"], ["a.b", "c"], [""], []),
    )
    same(
        ("a+b+c".partition("+"), "a+b+c".rpartition("+"), "a".rpartition("+")),
        (("a", "+", "b+c"), ("a+b", "+", "c"), ("", "", "a")),
    )
    same(("-".join(str(i) for i in range(3)), "a\r\nb\n".splitlines()), ("0-1-2", ["a", "b"]))
    raises(TypeError, "".join, [1])


def test_searching_and_trimming():
    same(
        (
            "sm_90a".removeprefix("sm_").rstrip("af"),
            "  x ".strip(),
            "xx".strip("x"),
            "éaé".strip("é"),
        ),
        ("90", "x", "", "a"),
    )
    same(
        ("H100".startswith(("A", "H")), "a".endswith("ba"), "100" in "H100", "" in ""),
        (True, False, True, True),
    )
    same(
        ("aaa".replace("a", "b", 2), "aaaa".count("aa"), "abab".rfind("ab"), "abab".find("a", 1)),
        ("bba", 2, 2, 2),
    )
    same(
        ("a b".title(), "aB".capitalize(), "aB".upper(), "12".isdigit(), "".isdigit()),
        ("A B", "Ab", "AB", True, False),
    )
    same(
        ("-5".zfill(4), "a".ljust(3, "."), "a".rjust(2), "x" * -1, "B" < "a" < "ab"),
        ("-005", "a..", " a", "", True),
    )
    same(("".ljust(-7), "".zfill(0)), ("", ""))
    raises(ValueError, "a".index, "b")


def test_a_power_of_two_has_the_fewest_digits():
    assert repr(2.0**-44) == "5.684341886080802e-14"
    assert repr(-(2.0**89)) == "-6.189700196426902e+26"
    assert repr(2.0**-1074) == "5e-324"


def test_repr():
    assert (
        repr([None, (1,), (), {"a": 1.0}, {2}, set(), "it's", "a\"'\t"])
        == """[None, (1,), (), {'a': 1.0}, {2}, set(), "it's", 'a"\\'\\t']"""
    )
    assert (
        str((1e16, 1e-5, 0.1, range(1, 9, 2), int))
        == "(1e+16, 1e-05, 0.1, range(1, 9, 2), <class 'int'>)"
    )


def test_format_specifications():
    width = 6
    same(
        f"{42:>{width}}|{42:<5}|{42:^5}|{-42:06d}|{42:+}|{'a'!r:*^5}",
        "    42|42   | 42  |-00042|+42|*'a'*",
    )
    same(
        f"{255:#x} {255:#X} {5:08b} {1234567:,} {1234.5:,.2f} {0.256:.1%}",
        "0xff 0XFF 00000101 1,234,567 1,234.50 25.6%",
    )
    same(
        f"{1e-7:g} {12345.678:.2e} {2.0:.3} {3:.1f} {'abc':.2} {True} {True:d} {width=}",
        "1e-07 1.23e+04 2.0 3.0 ab True 1 width=6",
    )
    same(
        "{} {x[0]} {{}} {!r:>4} {y.start:{}}".format(1, "a", 3, x=[2], y=range(7, 8)),
        "1 2 {}  'a'   7",
    )
    same(
        "%d %5.1f %-3s| %03d %x %r %%" % (2.9, 2.25, "a", -5, 255, "b"), "2   2.2 a  | -05 ff 'b' %"
    )
    same(("%(a)s" % {"a": 1}, "%s" % [1]), ("1", "[1]"))
    raises(TypeError, lambda: "%d %d" % (1,))
    raises(ValueError, format, 1, "q")
    raises(ValueError, "{".format, 1)
