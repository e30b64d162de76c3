"""Declaring a section's keys, as attributes of the class that acts on them.

    class Upsample(Layer):
        stride: int = integer(2, "Factor by which each side grows.")

Parsing, range checks, the notices for stray keys, fork detection and docs/cfg.md all follow from that.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from pydn.errors import PydnError, misspelling_of
from pydn.files.text import excerpt
from pydn.formats.cfg import Section
from pydn.formats.dialect import Dialect, Fork

REQUIRED: Any = object()

_INT32 = 2**31 - 1
_FLOAT32 = 3.4028235e38
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)


class _ExpectedError(Exception):
    """A value, or one item of a list, is not what its key needs."""

    def __init__(self, expected: str, found: str) -> None:
        self.expected = expected
        self.found = found


@dataclass(frozen=True)
class Key:
    """The declaration of one key: how to parse it, its default, and what the reference says of it."""

    parse: Callable[[str], Any]
    default: Any  # a value, a function of the dialect, or REQUIRED
    doc: str
    fork: Fork | None = None  # the only fork that has this key
    choices: Mapping[str, Fork | None] | None = None  # the words allowed, and the only fork that has each
    training: bool = False  # it makes no difference to inference

    def default_in(self, dialect: Dialect) -> Any:
        return self.default(dialect) if callable(self.default) else self.default


def integer(default: Any, doc: str, *, least: int = 0, most: int = _INT32, fork: Fork | None = None) -> Any:
    return Key(lambda text: _whole(text, least, most), default, doc, fork)


def real(
    default: Any, doc: str, *, least: float = -_FLOAT32, most: float = _FLOAT32, fork: Fork | None = None
) -> Any:
    return Key(lambda text: _number(text, least, most), default, doc, fork)


def flag(default: Any, doc: str, *, fork: Fork | None = None) -> Any:
    return Key(lambda text: _number(text, -_INT32, _INT32, "0 or 1") != 0, default, doc, fork)


def integers(default: Any, doc: str, *, least: int = -_INT32, fork: Fork | None = None) -> Any:
    return Key(lambda text: tuple(_whole(item, least, _INT32) for item in _items(text)), default, doc, fork)


def reals(default: Any, doc: str, *, least: float = -_FLOAT32, fork: Fork | None = None) -> Any:
    return Key(
        lambda text: tuple(_number(item, least, _FLOAT32) for item in _items(text)), default, doc, fork
    )


def string(default: str | None, doc: str, *, fork: Fork | None = None) -> Any:
    return Key(str, default, doc, fork)


def choice(
    default: Any,
    words: Iterable[str] | Mapping[str, Fork | None],
    doc: str,
    *,
    fork: Fork | None = None,
    aliases: Mapping[str, str] | None = None,
) -> Any:
    choices = dict(words) if isinstance(words, Mapping) else dict.fromkeys(words)

    def parse(text: str) -> str:
        if (word := (aliases or {}).get(text.lower(), text.lower())) not in choices:
            raise _ExpectedError("one of " + ", ".join(choices), text)
        return word

    return Key(parse, default, doc, fork, choices)


def for_training(key: Any) -> Any:
    """Mark a key that makes no difference to inference, so that a bad value in it only stops training."""
    return replace(key, training=True)


class Keyed:
    """An object whose attributes are read from a section.

    An attribute's name is its key, less a trailing underscore. `class X(Keyed, training=True)` says that
    all keys declared in X itself are `for_training`. A subclass drops a key by giving it a plain value.
    """

    keys: ClassVar[dict[str, Key]] = {}
    ignored: ClassVar[Mapping[str, str]] = {}
    """darknet's keys that pydn does not act on, each with the reason that the user is given."""
    refused: ClassVar[tuple[str, ...]] = ()
    """darknet's keys that pydn lacks, and without which the network would compute something else."""

    _declared: ClassVar[dict[str, Key]] = {}

    def __init_subclass__(cls, *, training: bool = False) -> None:
        declared: dict[str, Key] = {}
        ignored: dict[str, str] = {}
        for base in reversed(cls.__bases__):
            if issubclass(base, Keyed):
                declared |= base._declared
                ignored |= base.ignored
        own = {name: key for name, key in vars(cls).items() if isinstance(key, Key)}
        inherited = {name: key for name, key in declared.items() if name not in vars(cls)}
        cls._declared = inherited | {
            name: for_training(key) if training else key for name, key in own.items()
        }
        cls.keys = {name.rstrip("_"): key for name, key in cls._declared.items()}
        cls.ignored = {
            name: why for name, why in (ignored | dict(cls.ignored)).items() if name not in cls.keys
        }

    def __init__(self, section: Section, dialect: Dialect) -> None:
        self.section = section
        self.dialect = dialect
        self.training_faults: list[PydnError] = []  # kept for training to raise: they must not stop inference
        self.notices: list[str] = []  # kept for the loader, which tries several dialects before it picks one
        for attribute, key in self._declared.items():
            setattr(self, attribute, self._read(attribute.rstrip("_"), key))

    def notice(self, key: str, message: str) -> None:
        """Have the user told that `key` does not act as it is written."""
        notice = str(self.section.error(message, key=key))
        if notice not in self.notices:
            self.notices.append(notice)

    def fork_evidence(self) -> list[tuple[Fork, str]]:
        """List the keys and the values in this section that only one fork has."""
        evidence: list[tuple[Fork, str]] = []
        for name, option in self.section.options.items():
            if key := self.keys.get(name):
                fork = key.fork or (key.choices or {}).get(option.value.lower())
                if fork:
                    evidence.append((fork, f"{name}={option.value}" if key.choices else name))
        return evidence

    def _read(self, name: str, key: Key) -> Any:
        option = self.section.options.get(name)
        if option is None:
            if key.default is REQUIRED:
                raise self.section.error(f"[{self.section.name}] needs the key {name}")
            return key.default_in(self.dialect)
        try:
            return key.parse(option.value)
        except _ExpectedError as error:
            subject = name if error.found == option.value else f"each item of {name}"
            cause = f"{subject} must be {error.expected}, not {excerpt(error.found)}"
            fault = self.section.error(cause, key=name, fix=_fix(error.found, option.value, key))
        if not key.training:
            raise fault
        self.training_faults.append(fault)
        return key.default_in(self.dialect)


def _fix(found: str, value: str, key: Key) -> str | None:
    """Return advice for a bad value, of which `found` is the part that could not be parsed."""
    if value[0] == value[-1] and value[0] in "\"'":
        return "Leave out the quotes."
    if key.choices:
        return misspelling_of(value.lower(), key.choices)
    if found != value and len(found.split()) > 1:
        return "Put a comma between the numbers."
    if re.fullmatch(r"-?\d*,\d+", found):
        return "Write one number, with a point for decimals and nothing between thousands."
    return None


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.removesuffix(",").split(",")]


def _number(text: str, least: float, most: float, kind: str = "a number") -> float:
    if not _NUMBER.fullmatch(text):
        raise _ExpectedError(kind, text)
    value = float(text)
    if value < least:
        raise _ExpectedError(f"at least {least:.10g}", text)
    if value > most:
        raise _ExpectedError(f"at most {most:.10g}", text)
    return value


def _whole(text: str, least: int, most: int) -> int:
    value = _number(text, least, most, "a whole number")
    if value != math.floor(value):
        raise _ExpectedError("a whole number", text)
    return int(value)
