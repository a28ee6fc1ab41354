"""Versions, ordered as PEP 440 says."""

from itertools import groupby as _groupby

_PHASES = {
    "a": "a",
    "alpha": "a",
    "b": "b",
    "beta": "b",
    "c": "rc",
    "rc": "rc",
    "pre": "rc",
    "preview": "rc",
    "post": "post",
    "rev": "post",
    "r": "post",
    "dev": "dev",
}


class InvalidVersion(ValueError): ...


def _words(text):
    """The numbers and the words of "2.1.0rc1", without the separators."""
    runs = ["".join(run) for _, run in _groupby(text, lambda c: (c.isdigit(), c.isalpha()))]
    return [int(run) if run.isdigit() else run for run in runs if run not in (".", "-", "_")]


class Version:
    def __init__(self, version):
        self.public, _, local = version.strip().lower().removeprefix("v").partition("+")
        self.local = local or None
        words = _words(self.public)
        release = []
        while words and isinstance(words[0], int):
            release.append(words.pop(0))
        phases = {}
        while words and words[0] in _PHASES:
            phase = _PHASES[words.pop(0)]
            phases[phase] = words.pop(0) if words and isinstance(words[0], int) else 0
        if words or not release:
            raise InvalidVersion(f"Invalid version: {version!r}")

        self.release = tuple(release)
        self.major, self.minor, self.micro = (*release, 0, 0)[:3]
        self.base_version = ".".join(map(str, release))
        self.dev = phases.pop("dev", None)
        self.post = phases.pop("post", None)
        self.pre = next(iter(phases.items()), None)
        self.is_devrelease = self.dev is not None
        self.is_postrelease = self.post is not None
        self.is_prerelease = self.is_devrelease or self.pre is not None

    def _key(self):
        release = self.release
        while release and release[-1] == 0:
            release = release[:-1]
        before_any_phase = self.is_devrelease and not self.is_postrelease
        return (
            release,
            self.pre or ("" if before_any_phase else "z", 0),
            self.post if self.is_postrelease else -1,
            (not self.is_devrelease, self.dev or 0),
            tuple(
                (part.isdigit(), part.zfill(20) if part.isdigit() else part)
                for part in (self.local.split(".") if self.local else ())
            ),
        )

    def __eq__(self, other):
        return isinstance(other, Version) and self._key() == other._key()

    def __lt__(self, other):
        return self._key() < other._key() if isinstance(other, Version) else NotImplemented

    def __le__(self, other):
        return self._key() <= other._key() if isinstance(other, Version) else NotImplemented

    def __hash__(self):
        return hash(self._key())

    def __str__(self):
        return f"{self.public}+{self.local}" if self.local else self.public

    def __repr__(self):
        return f"<Version({str(self)!r})>"


parse = Version
