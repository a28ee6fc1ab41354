from checks import raises, same


def test_argument_binding():
    def f(a, /, b, c=3, *rest, d, e=5, **more):
        return a, b, c, rest, d, e, more

    same(f(1, 2, d=4), (1, 2, 3, (), 4, 5, {}))
    same(f(*range(5), **{"d": 4}, a=6), (0, 1, 2, (3, 4), 4, 5, {"a": 6}))
    for call in (
        lambda: f(1, d=4),
        lambda: f(1, 2),
        lambda: f(1, 2, b=2, d=4),
        lambda: (lambda: 0)(1),
    ):
        raises(TypeError, call)


def test_closures_share_variables():
    def counter():
        total = 0

        def add(step=1):
            nonlocal total
            total += step
            return total

        return add

    add = counter()
    same((add(), add(5), counter()()), (1, 6, 1))
    same([f() for f in [lambda: i for i in range(3)]], [2, 2, 2])
    same([f() for f in [lambda i=i: i for i in range(3)]], [0, 1, 2])


def test_comprehensions_have_their_own_scope():
    x = [1, 2]
    same(([x * y for x in x for y in range(x) if y], x), ([2], [1, 2]))
    same(([last := i for i in range(3)], last), ([0, 1, 2], 2))


def test_unpacking():
    a, (b, *c), [d] = 1, "xyz", {5: 6}
    *e, f = range(1)
    same((a, b, c, d, e, f), (1, "x", ["y", "z"], 5, [], 0))
    raises(ValueError, lambda: [0 for a, b in [(1, 2, 3)]])


def test_operators_short_circuit():
    same(
        (0 and 1 / 0, 2 or 1 / 0, [] or None, 1 > 2 > 1 / 0, 1 if "a" else 1 / 0),
        (0, 2, None, False, 1),
    )


def test_loops():
    seen = []
    for i in range(10**15):
        if i == 1:
            continue
        if i == 3:
            break
        seen.append(i)
    else:
        seen.append("never")
    while len(seen) < 3:
        seen.append(9)
    else:
        seen.append("done")
    same(seen, [0, 2, 9, "done"])


def test_generators():
    def doubling(n):
        yield 0
        while n < 9:
            yield from (n, -n)
            n *= 4

    same((list(doubling(2)), sum(i for i in doubling(9))), ([0, 2, -2, 8, -8], 0))


def test_exceptions():
    def attempt(action):
        log = []
        try:
            try:
                action()
            except (KeyError, ZeroDivisionError) as error:
                log.append(type(error).__name__)
                raise
            else:
                return log
            finally:
                log.append("finally")
        except LookupError:
            log.append("lookup")
        except Exception as error:
            log.append(isinstance(error, ArithmeticError))
        return log

    same(attempt(lambda: 1), ["finally"])
    same(attempt(lambda: {}[1]), ["KeyError", "finally", "lookup"])
    same(attempt(lambda: [][1]), ["finally", "lookup"])
    same(attempt(lambda: 1 / 0), ["ZeroDivisionError", "finally", True])
    same((str(ValueError("a")), ValueError("a", 1).args), ("a", ("a", 1)))
    raises(NameError, lambda: no_such_name)


def test_with():
    log = []

    class Manager:
        def __init__(self, name):
            self.name = name

        def __enter__(self):
            return self.name

        def __exit__(self, kind, error, traceback):
            log.append((self.name, kind))
            return self.name == "outer"

    with Manager("outer") as a, Manager("inner") as b:
        raise KeyError(a + b)
    same(log, [("inner", KeyError), ("outer", KeyError)])


def test_match():
    def describe(value):
        match value:
            case None | 0:
                return "nothing"
            case (first, *rest) if rest:
                return first, rest
            case {"size": int(size), **others}:
                return size, others
            case str() as text:
                return text
        return "other"

    values = [0, [1, 2], [1], {"size": 3, "x": 4}, {"size": "big"}, "ab"]
    same(
        [describe(v) for v in values], ["nothing", (1, [2]), "other", (3, {"x": 4}), "other", "ab"]
    )


class Shape:
    sides = 0
    doubled = sides * 2

    def __init_subclass__(cls):
        cls.title = cls.__name__.lower()

    def __init__(self, size):
        self.size = size

    @property
    def length(self):
        return self.size * self.sides

    @length.setter
    def length(self, value):
        self.size = value // self.sides

    @classmethod
    def unit(cls):
        return cls(1)

    @staticmethod
    def twice(x):
        return 2 * x

    def names(self):
        return ["shape"]


class Square(Shape):
    sides = 4

    def names(self):
        return ["square"] + super().names()


class Red(Shape):
    def names(self):
        return ["red"] + super().names()


class RedSquare(Red, Square):
    def __init__(self, *args):
        super().__init__(*args)

    def __radd__(self, other):
        return other + self.size

    def __getitem__(self, i):
        return i * self.size

    def __call__(self, x):
        return -x

    def __bool__(self):
        return False


def test_members_learn_their_names():
    class Setting:
        def __set_name__(self, owner, name):
            self.place = owner.__name__, name

    class Settings:
        depth = Setting()

    same(Settings.depth.place, ("Settings", "depth"))


def test_classes():
    shape = RedSquare.unit()
    shape.length = 12
    same(
        (shape.size, shape.length, shape.twice(2), shape.names()),
        (3, 12, 4, ["red", "square", "shape"]),
    )
    same((1 + shape, shape[2], shape(5), not shape, callable(shape)), (4, 6, -5, True, True))
    same(
        (isinstance(shape, Square), issubclass(Square, Red), isinstance(1, str | int)),
        (True, False, True),
    )
    same(
        (hasattr(shape, "colour"), getattr(shape, "colour", 1), vars(shape)),
        (False, 1, {"size": 3}),
    )
    same((shape.title, Square.title, shape.doubled), ("redsquare", "square", 0))
    raises(AttributeError, lambda: shape.colour)
    raises(TypeError, lambda: shape + 1)
    raises(TypeError, str.upper, 5)
