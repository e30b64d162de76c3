"""The exception that every fault in the user's input raises."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_URL = re.compile(r"(\b[a-zA-Z][a-zA-Z0-9+]+://?)(.+)")  # a `Path` keeps only one of the slashes
_URL_SETTINGS = re.compile(r"[?#]\S|/[^/\s?]*=")  # some cameras take their password in the path


class PydnError(Exception):
    """A fault in the user's input. It prints as `file:line: cause. fix`, less the parts it lacks.

    It keeps no URL's user name, password or query.
    """

    def __init__(
        self,
        cause: str,
        *,
        path: str | os.PathLike[str] | None = None,
        line: int | None = None,
        fix: str | None = None,
    ) -> None:
        self.cause = without_secrets(cause)
        super().__init__(self.cause)
        self.path = path
        self.line = line
        self.fix = fix and without_secrets(fix)

    @property
    def path(self) -> str | os.PathLike[str] | None:
        return self._path

    @path.setter
    def path(self, path: str | os.PathLike[str] | None) -> None:
        self._path = without_secrets(str(path)) if _URL.search(str(path)) else path

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        message = f"{self.cause}. {self.fix}" if self.fix else f"{self.cause}."
        return printable(f"{place}: {message}" if place else message)


OnError = Callable[[PydnError], None]
"""What a batch does with a bad item's error, before it goes on to the next."""

speaks_of_flags = False
"""Whether the user is at the command line, and not in Python."""


def reraise(error: PydnError) -> None:
    raise error


@contextmanager
def reporting(on_error: OnError) -> Iterator[None]:
    try:
        yield
    except PydnError as error:
        on_error(error)


def argument(name: str, value: object = True) -> str:
    """For a message, an argument as its reader writes it: -force or force=True. None leaves out the value."""
    if speaks_of_flags:
        name = name.rstrip("_")
        return f"-{name}" if value is True or value is None else f"-{name} {value}"
    return f"`{name}`" if value is None else f"{name}={value!r}"


def update_call() -> str:
    """For a message, how its reader updates a project."""
    return "`pydn new PROJECT -update`" if speaks_of_flags else "`project.update()`"


def quoted(path: str | os.PathLike[str]) -> str:
    """For a command that the user may paste into this system's shell."""
    text = os.fspath(path)
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.search("[$`“”„]", text):  # PowerShell acts on these between double quotes, the only ones of cmd.exe
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"
    return text if re.fullmatch(r"[\w.:/\\+-]+", text) else f'"{text}"'


def printable(text: str) -> str:
    """With the characters that command a terminal spelt out, as in `\\x1b`. Tabs and line feeds stay."""
    return CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def without_secrets(text: str) -> str:
    """Return the text with any URL cut down to its scheme, host and path.

    A password may hold any character, even a space, so a URL is taken to run to the end of its line.
    """
    return _URL.sub(lambda url: url[1] + _host_and_path(url[2]), text)


def _host_and_path(address: str) -> str:
    user, _, place = address.rpartition("@")
    if _URL_SETTINGS.search(user):  # the @ may be in the query, or the ? in the password
        return "***"
    return _URL_SETTINGS.split(place)[0]


def did_you_mean(word: str, known: Iterable[str], template: str = "{}") -> str | None:
    """A fix that offers the nearest known word, or None if none is near."""
    nearest = get_close_matches(word, list(known), n=1)
    return f"Did you mean {template.format(nearest[0])}?" if nearest else None


def misspelling_of(word: str, known: Iterable[str], template: str = "{}") -> str | None:
    """Like `did_you_mean`, where a wrong guess would change the result: prelu is no misspelling of relu."""
    return did_you_mean(word, (one for one in known if _is_slip(word.lower(), one)), template)


def _is_slip(typed: str, meant: str) -> bool:
    """A word that is cut short or has letters swapped, or one with a single letter wrong after its first."""
    typed, meant = (re.sub(r"[\W_]", "", word) for word in (typed, meant))
    if typed[:1] != meant[:1] or typed[1:] == meant or re.findall(r"\d", typed) != re.findall(r"\d", meant):
        return False
    ours, theirs = ({word[:i] + word[i + 1 :] for i in range(len(word))} for word in (typed, meant))
    is_one_off = typed in theirs or meant in ours or (len(meant) > 4 and bool(ours & theirs))
    return is_one_off or meant.startswith(typed) or sorted(typed) == sorted(meant)
