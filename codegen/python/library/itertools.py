"""Generators run eagerly, so the endless iterators are classes."""


class count:
    def __init__(self, start=0, step=1):
        self.last = start - step
        self.step = step

    def __next__(self):
        self.last += self.step
        return self.last


class cycle:
    def __init__(self, iterable):
        self.items = list(iterable)
        self.positions = count()

    def __next__(self):
        if not self.items:
            raise StopIteration
        return self.items[next(self.positions) % len(self.items)]


def repeat(value, times=None):
    return cycle([value]) if times is None else iter([value] * times)


def chain(*iterables):
    return (item for iterable in iterables for item in iterable)


chain.from_iterable = lambda iterables: chain(*iterables)


def product(*iterables, repeat=1):
    rows = [()]
    for pool in [tuple(iterable) for iterable in iterables] * repeat:
        rows = [(*row, item) for row in rows for item in pool]
    return iter(rows)


def _choose(pool, r, followers):
    rows = [()]
    for _ in range(r):
        rows = [(*row, i) for row in rows for i in followers(row)]
    return (tuple(pool[i] for i in row) for row in rows)


def combinations(iterable, r):
    pool = tuple(iterable)
    return _choose(pool, r, lambda row: range(row[-1] + 1 if row else 0, len(pool)))


def combinations_with_replacement(iterable, r):
    pool = tuple(iterable)
    return _choose(pool, r, lambda row: range(row[-1] if row else 0, len(pool)))


def permutations(iterable, r=None):
    pool = tuple(iterable)
    r = len(pool) if r is None else r
    return _choose(pool, r, lambda row: [i for i in range(len(pool)) if i not in row])


def accumulate(iterable, func=None, *, initial=None):
    totals = [] if initial is None else [initial]
    for item in iterable:
        if totals:
            item = totals[-1] + item if func is None else func(totals[-1], item)
        totals.append(item)
    return iter(totals)


def islice(iterable, *bounds):
    part = slice(*bounds)
    if part.stop is not None:
        iterable = [item for _, item in zip(range(part.stop), iterable)]
    return iter(list(iterable)[part])


def batched(iterable, n):
    items = tuple(iterable)
    return (items[i : i + n] for i in range(0, len(items), n))


def pairwise(iterable):
    items = tuple(iterable)
    return zip(items, items[1:])


def starmap(function, iterable):
    return (function(*row) for row in iterable)


def compress(data, selectors):
    return (item for item, wanted in zip(data, selectors) if wanted)


def filterfalse(predicate, iterable):
    return (item for item in iterable if not (predicate or bool)(item))


def takewhile(predicate, iterable):
    for item in iterable:
        if not predicate(item):
            break
        yield item


def dropwhile(predicate, iterable):
    dropping = True
    for item in iterable:
        dropping = dropping and predicate(item)
        if not dropping:
            yield item


def groupby(iterable, key=None):
    groups = []
    for item in iterable:
        label = item if key is None else key(item)
        if not groups or groups[-1][0] != label:
            groups.append((label, []))
        groups[-1][1].append(item)
    return ((label, iter(items)) for label, items in groups)


def zip_longest(*iterables, fillvalue=None):
    columns = [list(iterable) for iterable in iterables]
    height = max(map(len, columns), default=0)
    return zip(*[column + [fillvalue] * (height - len(column)) for column in columns])
