"""Enough of regular expressions to read version numbers and names, in ASCII text.

A pattern becomes a matcher: a function of the text, a position, the groups' spans so far, and what
to do next. It gives what that gives, or None once every way of matching has been tried."""

import _interpreter

ASCII = A = 256
IGNORECASE = I = 2  # noqa: E741


class error(Exception): ...


def _require(condition, what):
    """Python would have an answer, so this must not be an error that the caller can catch."""
    if not condition:
        bool(_interpreter.unknown("re.compile()", f"Kiln's 're' does not have {what}"))


def _is_word(c):
    return c.isalnum() or c == "_"


def _at_boundary(text, at):
    return _is_word(text[at - 1 : at] if at else "") != _is_word(text[at : at + 1])


_CLASSES = {"d": str.isdigit, "s": str.isspace, "w": _is_word}
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ANCHORS = {
    "^": lambda text, at: at == 0,
    "$": lambda text, at: text[at:] in ("", "\n"),
    "\\A": lambda text, at: at == 0,
    "\\Z": lambda text, at: at == len(text),
    "\\b": _at_boundary,
}


def _anchor(holds):
    return lambda text, at, spans, then: then(at, spans) if holds(text, at) else None


def _character(holds):
    def match(text, at, spans, then):
        return then(at + 1, spans) if at < len(text) and holds(text[at]) else None

    match.holds = holds
    return match


def _both(first, second):
    def match(text, at, spans, then):
        return first(text, at, spans, lambda at, spans: second(text, at, spans, then))

    return match


def _either(first, second):
    return lambda *state: first(*state) or second(*state)


def _capture(inner, number):
    def match(text, at, spans, then):
        return inner(text, at, spans, lambda end, spans: then(end, spans | {number: (at, end)}))

    return match


def _run(holds, least, most, is_lazy):
    """Repeats one character, in a loop: calls may not nest as deep as a text is long."""

    def match(text, at, spans, then):
        end = at
        while end < len(text) and end - at != most and holds(text[end]):
            end += 1
        for stop in sorted(range(at + least, end + 1), reverse=not is_lazy):
            if result := then(stop, spans):
                return result
        return None

    return match


def _repeat(inner, least, most, is_lazy):
    if hasattr(inner, "holds"):
        return _run(inner.holds, least, most, is_lazy)

    def match(text, at, spans, then, count=0, last=None):
        def again():
            if count == most or (at == last and count >= least):
                return None
            return inner(
                text, at, spans, lambda end, spans: match(text, end, spans, then, count + 1, at)
            )

        if count < least:
            return again()
        return then(at, spans) or again() if is_lazy else again() or then(at, spans)

    return match


class _Parser:
    def __init__(self, pattern, ignores_case):
        self.rest = pattern
        self.ignores_case = ignores_case
        self.groups = 0
        self.names = {}

    def take(self, prefix):
        found = self.rest.startswith(prefix)
        self.rest = self.rest.removeprefix(prefix)
        return found

    def next(self):
        if not self.rest:
            raise error("the pattern ends too soon")
        c, self.rest = self.rest[0], self.rest[1:]
        return c

    def alternatives(self):
        first = self.sequence()
        return _either(first, self.alternatives()) if self.take("|") else first

    def sequence(self):
        if self.rest[:1] in ("", "|", ")"):
            return _anchor(lambda text, at: True)
        first, counts = self.atom(), self.counts()
        if counts:
            first = _repeat(first, *counts, self.take("?"))
        return _both(first, self.sequence())

    def counts(self):
        if self.rest[:1] in _COUNTS:
            return _COUNTS[self.next()]
        inside, brace, rest = self.rest[1:].partition("}")
        if self.rest[:1] != "{" or not brace or not inside.replace(",", "0", 1).isdigit():
            return None
        self.rest = rest
        least, most = inside.split(",")[0], inside.split(",")[-1]
        return int(least or 0), int(most) if most else None

    def atom(self):
        for spelling, holds in _ANCHORS.items():
            if self.take(spelling):
                return _anchor(holds)
        if self.take("("):
            return self.group()
        if self.take("."):
            return _character(lambda c: c != "\n")
        _require(self.rest[0] not in _COUNTS, "a repeat of a repeat, or of nothing")
        is_negated = self.take("[^")
        tests = self.members() if is_negated or self.take("[") else [self.member(False)]
        forms = (str.lower, str.upper) if self.ignores_case else (str,)
        return _character(lambda c: any(t(form(c)) for t in tests for form in forms) != is_negated)

    def group(self):
        captures = not self.take("?:")
        if captures and self.take("?P<"):
            name, _, self.rest = self.rest.partition(">")
            self.names[name] = self.groups + 1
        _require(self.rest[:1] != "?", "groups that look around or set flags")
        number = self.groups = self.groups + captures
        inner = self.alternatives()
        self.next()
        return _capture(inner, number) if captures else inner

    def members(self):
        tests = [self.member(True)]
        while not self.take("]"):
            tests.append(self.member(True))
        return tests

    def member(self, may_be_range):
        letter = self.rest[1:2] if self.rest[:1] == "\\" else ""
        if letter.lower() in _CLASSES:
            self.rest = self.rest[2:]
            return lambda c: _CLASSES[letter.lower()](c) == letter.islower()
        low = high = self.literal()
        if may_be_range and not self.rest.startswith("-]") and self.take("-"):
            high = self.literal()
        return lambda c: low <= c <= high

    def literal(self):
        is_escaped, c = self.take("\\"), self.next()
        _require(not is_escaped or c in _CONTROLS or not c.isalnum(), f"\\{c}")
        return _CONTROLS.get(c, c) if is_escaped else c


class Match:
    def __init__(self, pattern, string, spans):
        self.re = pattern
        self.string = string
        self._spans = spans

    def span(self, group=0):
        number = self.re.groupindex.get(group, group)
        if number not in range(self.re.groups + 1):
            raise IndexError("no such group")
        return self._spans.get(number, (-1, -1))

    def start(self, group=0):
        return self.span(group)[0]

    def end(self, group=0):
        return self.span(group)[1]

    def _text(self, group, default=None):
        start, end = self.span(group)
        return default if start < 0 else self.string[start:end]

    def __getitem__(self, group):
        return self._text(group)

    def group(self, first=0, *more):
        return tuple(map(self._text, (first, *more))) if more else self._text(first)

    def groups(self, default=None):
        return tuple(self._text(i + 1, default) for i in range(self.re.groups))

    def groupdict(self, default=None):
        return {name: self._text(name, default) for name in self.re.groupindex}


class Pattern:
    def __init__(self, pattern, flags):
        _require(isinstance(pattern, str), "patterns of bytes")
        _require(not flags & ~(ASCII | IGNORECASE), "those flags")
        parser = _Parser(pattern, flags & IGNORECASE)
        self._matcher = _capture(parser.alternatives(), 0)
        if parser.rest:
            raise error("a ')' closes no group")
        self.pattern = pattern
        self.groups = parser.groups
        self.groupindex = parser.names

    def _find(self, string, starts, may_end=lambda start, end: True):
        _require(all(c < "\x80" for c in string), "text outside ASCII")
        for at in starts:
            spans = self._matcher(string, at, {}, lambda _, spans: may_end(*spans[0]) and spans)
            if spans:
                return Match(self, string, spans)
        return None

    def match(self, string, pos=0):
        return self._find(string, [pos])

    def fullmatch(self, string, pos=0):
        return self._find(string, [pos], lambda start, end: end == len(string))

    def search(self, string, pos=0):
        return self._find(string, range(pos, len(string) + 1))

    def _after(self, last):
        starts = range(last.end(), len(last.string) + 1)
        return self._find(last.string, starts, lambda start, end: (start, end) != last.span())

    def finditer(self, string):
        found = self.search(string)
        while found:
            yield found
            found = self._after(found)

    def findall(self, string):
        rows = [found.groups("") or (found[0],) for found in self.finditer(string)]
        return [row if len(row) > 1 else row[0] for row in rows]

    def _cut(self, string, count, between):
        parts, at = [], 0
        for found in list(self.finditer(string))[: count or None]:
            parts += [string[at : found.start()], *between(found)]
            at = found.end()
        return [*parts, string[at:]]

    def split(self, string, maxsplit=0):
        return self._cut(string, maxsplit, Match.groups)

    def sub(self, repl, string, count=0):
        _require(callable(repl) or "\\" not in repl, "escapes in a replacement")
        return "".join(self._cut(string, count, lambda m: [repl(m) if callable(repl) else repl]))


def compile(pattern, flags=0):
    return pattern if isinstance(pattern, Pattern) else Pattern(pattern, flags)


def _with_compiled(method):
    return lambda pattern, string, flags=0: method(compile(pattern, flags), string)


match = _with_compiled(Pattern.match)
fullmatch = _with_compiled(Pattern.fullmatch)
search = _with_compiled(Pattern.search)
finditer = _with_compiled(Pattern.finditer)
findall = _with_compiled(Pattern.findall)


def split(pattern, string, maxsplit=0, flags=0):
    return compile(pattern, flags).split(string, maxsplit)


def sub(pattern, repl, string, count=0, flags=0):
    return compile(pattern, flags).sub(repl, string, count)
