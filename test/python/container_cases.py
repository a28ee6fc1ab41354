from checks import raises, same


def test_slices_match_ranges():
    items = list(range(7))
    bounds = (None, -9, -3, 0, 2, 7, 9)
    picked = [items[a:b:c] for a in bounds for b in bounds for c in (None, 2, -1, -3)]
    same(picked, [list(range(7)[a:b:c]) for a in bounds for b in bounds for c in (None, 2, -1, -3)])
    same((sum(map(len, picked)), sum(map(sum, picked))), (317, 975))
    same((items[5:1:-2], items[::-3], items[-2:]), ([5, 3], [6, 3, 0], [5, 6]))
    raises(ValueError, lambda: items[::0])


def test_lists_change_in_place():
    items = alias = [3, 1]
    items += (2, 5)
    items.insert(-1, 4)
    items[1:2] = [7, 8]
    del items[::3]
    same(alias, [7, 8, 4, 5])
    same((items.pop(), items.pop(0), items.index(4)), (5, 7, 1))
    items.extend(items)
    items.remove(8)
    items *= 2
    same(alias, [4, 8, 4, 4, 8, 4])
    raises(IndexError, [].pop)


def test_sorting_is_stable():
    words = ["bb", "a", "cc", "d"]
    same(
        (sorted(words, key=len), sorted(words, key=len, reverse=True)),
        (["a", "d", "bb", "cc"], ["bb", "cc", "a", "d"]),
    )
    same(sorted(i * 37 % 101 for i in range(101)), list(range(101)))
    same((max(words, key=len), min(3, 1.0, 1), max([], default=None)), ("bb", 1.0, None))
    same(((1, 2) < (1, 2, 0), (3, 6) >= (3, 10), [1] == (1,)), (True, False, False))
    raises(TypeError, sorted, [1, "a"])


def test_dicts_keep_their_order():
    table = {i: i for i in range(100)}
    for i in range(0, 100, 2):
        del table[i]
    table[0] = table.pop(1)
    same(
        (list(table)[:2], list(table)[-1], len(table), 2 in table, table[99]),
        ([3, 5], 0, 50, False, 99),
    )
    same({**dict(a=1, b=2), "a": 3} | dict([("c", 4)]), {"a": 3, "b": 2, "c": 4})
    same(
        (dict.fromkeys("ab", 0), {(1, "a"): 2}.get((1, "a")), {}.setdefault(1, [])),
        ({"a": 0, "b": 0}, 2, []),
    )
    same(
        ({"a": 1, "b": 2} == {"b": 2, "a": 1}, sorted({"a": 1, "b": 2}.keys() - {"a"})),
        (True, ["b"]),
    )
    raises(KeyError, lambda: table["missing"])
    raises(TypeError, lambda: {[]: 1})


def test_sets():
    a, b = {1, 2, 3}, {3, 4}
    same(
        [sorted(s) for s in (a | b, a & b, a - b, a ^ b, a.union([9], [8]))],
        [[1, 2, 3, 4], [3], [1, 2], [1, 2, 4], [1, 2, 3, 8, 9]],
    )
    same(
        ({1} < a, a <= a, a < a, b < a, a.issuperset([1]), a.isdisjoint(b)),
        (True, True, False, False, True, False),
    )
    a.discard(1)
    a.update(b)
    same((sorted(a), {frozenset(b): 1}[frozenset([4, 3])]), ([2, 3, 4], 1))


def test_iterators_are_used_up():
    items = iter([1, 2, 3])
    same((next(items), list(items), next(items, "end")), (1, [2, 3], "end"))
    same(list(zip("ab", enumerate(reversed(range(5)), 1))), [("a", (1, 4)), ("b", (2, 3))])
    same((list(filter(None, [0, 1])), any([]), all([]), list(zip())), ([1], False, True, []))
    same(
        (len(range(10**12)), 10**11 in range(0, 10**12, 10), range(5, 0, -2)[-1]), (10**12, True, 1)
    )
    raises(StopIteration, next, items)
    raises(ValueError, lambda: list(zip([1], [1, 2], strict=True)))
