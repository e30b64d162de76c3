"""What is wrong with a data set, collected so that the user can mend it all in one go."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydn.errors import OnError, PydnError, reporting

log = logging.getLogger(__name__)

_ERRORS_SHOWN = 10


@dataclass
class Faults:
    errors: list[PydnError] = field(default_factory=list)  # these stop training
    notices: list[PydnError] = field(default_factory=list)  # these were worked round

    def add_error(self, error: PydnError, path: Path | None = None, line: int | None = None) -> None:
        """Keep an error. If it does not say where it was found, it was at `path` and `line`."""
        if error.path is None:
            error.path = path
            error.line = error.line or line
        self.errors.append(error.with_traceback(None))

    def collecting(self, path: Path | None = None, line: int | None = None) -> AbstractContextManager[None]:
        """An error inside the `with` block ends the block, and is kept."""
        return reporting(partial(self.add_error, path=path, line=line))

    def note(self, cause: str, path: Path | None = None, line: int | None = None) -> None:
        """Keep a notice."""
        self.notices.append(PydnError(cause, path=path, line=line))

    def noting(self, path: Path, line: int | None = None) -> Callable[[str], None]:
        """Return a function that keeps notices about one place."""
        return partial(self.note, path=path, line=line)

    def drop_repeats(self) -> None:
        """Keep each fault once, though a file that two lists name is read twice."""
        self.errors[:] = {str(error): error for error in self.errors}.values()
        self.notices[:] = {str(notice): notice for notice in self.notices}.values()

    def log_notices(self) -> None:
        """Log one line for each kind of notice: the first of that kind, and how many more there are."""
        for first, *rest in by_kind(self.notices):
            log.warning("%s%s", first, f" There are {len(rest):,} more like it." if rest else "")

    def hand_over(self, on_error: OnError) -> None:
        """Give the notices, and report the errors one by one, for work that goes on without those items."""
        self.log_notices()
        for error in self.errors:
            on_error(error)

    def settle(self) -> None:
        """Give the notices, and raise the errors as one."""
        self.log_notices()
        if self.errors:
            raise self.as_one(fix="\n`pydn check` lists them all.")

    def as_one(self, fix: str | None) -> PydnError:
        """Return the only error, or else one that lists the first few and ends in `fix`."""
        if len(self.errors) == 1:
            return self.errors[0]
        lines = [f"the data set has {len(self.errors):,} errors:", *map(str, self.errors[:_ERRORS_SHOWN])]
        return PydnError("\n  ".join(lines).removesuffix("."), fix=fix)


def by_kind(faults: Iterable[PydnError]) -> list[list[PydnError]]:
    """Group the faults that have the same fix or, if they have none, the same cause."""
    kinds = defaultdict(list)
    for fault in faults:
        kinds[fault.fix or fault.cause].append(fault)
    return list(kinds.values())
