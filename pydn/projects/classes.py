"""A project's classes after a sync. Sources meet by name, and the weights follow the labels.

Names alone cannot say whether a class was renamed or its labels renumbered. The boxes that the project knew
can: each one that is still in its place shows what its class is called now.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydn.data.dataset import numbered_name
from pydn.data.partners import class_key
from pydn.errors import PydnError, argument
from pydn.formats.lists import renumbered
from pydn.projects.contents import Contents, names_file_of
from pydn.projects.matching import Match
from pydn.projects.sources import Reading

Witnesses = set[tuple[int, int]]
"""For the known boxes of one source: the project's class that each had, and the source's number now."""

_SAME_BOX = 0.01  # of the image, by which an export may round a box


class Classes(NamedTuple):
    """A project's new classes, and how its weights and its sources' numbers lead to them."""

    names: list[str]
    origins: list[int | None]  # for each class, the old one whose weights it has
    successors: list[int]  # for each class of the old names file, its new number, or -1 if it is dropped
    numberings: list[list[int]]  # for each source, the project's class for each of its numbers

    def successor(self, class_id: int) -> int:
        return self.successors[class_id] if 0 <= class_id < len(self.successors) else -1


def plan_classes(
    old: Contents, readings: Sequence[Reading], matches: Sequence[Match], *, drops_unused: bool
) -> Classes:
    """Merge the sources' classes with the project's. One that no source has stays, unless `drops_unused`."""
    before = old.record.names
    witnesses = _witnesses(matches, len(readings), len(before))
    is_named_by_folders = not all(reading.dataset.has_boxes for reading in readings)
    edited = before if is_named_by_folders else old.names
    renamed = _renamed(old, edited, readings, witnesses)
    aliases = _aliases([] if is_named_by_folders else readings, renamed, edited)
    spoken = []
    for reading, seen in zip(readings, witnesses, strict=True):
        # Where a source has put its own names right, what the project used to call them no longer holds.
        is_literal = is_named_by_folders or _has_swapped_names(reading, seen)
        spoken.append(_spoken(reading, edited, {} if is_literal else _own_aliases(reading, renamed), aliases))

    used = [name for reading, names in zip(readings, spoken, strict=True) for name in _used(reading, names)]
    heirs = _heirs(readings, spoken, set(used), witnesses, renamed)
    added = edited[len(before) :]
    in_old_order = [*(heirs.get(class_id) for class_id in range(len(before))), *added]
    wanted = set(used) if drops_unused else {*used, *edited, *heirs.values()}
    # The first source whose label files are used where they are gives the order, so that they still can be.
    leading = (
        names for reading, names in zip(readings, spoken, strict=True) if _leads(reading, drops_unused)
    )
    order = [*next(leading, []), *in_old_order, *used]
    names = list(dict.fromkeys(name for name in order if name is not None and name in wanted))

    numbers: dict[str | None, int] = {name: class_id for class_id, name in enumerate(names)}
    inherited = {name: class_id for class_id, name in heirs.items()}
    successors = [numbers.get(name, -1) for name in in_old_order]

    def numbering(own: list[str]) -> list[int]:
        # Images listed by hand go by all of the project's old names, and some may be no class now.
        return [numbers[name] if name in numbers else successors[number] for number, name in enumerate(own)]

    return Classes(names, [inherited.get(name) for name in names], successors, list(map(numbering, spoken)))


def _used(reading: Reading, names: list[str]) -> list[str]:
    """The classes that a source has. Images that are listed by hand have only those of their labels."""
    if reading.source.path:
        return names
    return [name for name, count in zip(names, reading.dataset.counts(), strict=True) if count]


def _leads(reading: Reading, is_anew: bool) -> bool:
    source = reading.source
    return bool(source.path) and (is_anew or source.is_in_place)


def _witnesses(matches: Iterable[Match], sources: int, classes: int) -> list[Witnesses]:
    """What the boxes that have not moved say of each source."""
    found: list[Witnesses] = [set() for _ in range(sources)]
    for one in matches:
        entry, sample = one.entry, one.sample
        # A draft's class may be wrong, and an image that was not listed may have been relabelled meanwhile.
        if not (entry and sample) or entry.is_draft or sample.is_draft or entry.state != "listed":
            continue
        before, now = entry.label_rows.tolist(), sample.labels.tolist()
        if len(before) == len(now) and all(map(_is_same_box, before, now)):
            pairs = ((int(old[0]), int(new[0])) for old, new in zip(before, now, strict=True))
            found[one.reading].update(pair for pair in pairs if 0 <= pair[0] < classes)
    return found


def _is_same_box(one: Sequence[float], other: Sequence[float]) -> bool:
    return math.dist(one[1:], other[1:]) <= _SAME_BOX


def _renamed(
    old: Contents, edited: list[str], readings: Sequence[Reading], witnesses: Sequence[Witnesses]
) -> list[str | None]:
    """What the project's names file now calls each old class, or None if it has dropped it."""
    before = old.record.names
    by_number = [edited[class_id] if class_id < len(edited) else None for class_id in range(len(before))]
    if renumbered(before, edited) is None:
        return by_number
    pairs = zip(readings, witnesses, strict=True)
    in_place = [seen for reading, seen in pairs if reading.source.is_in_place and reading.dataset.samples]
    path = names_file_of(old.data) if old.data else None
    follows_names = _follow_names(before, edited, set().union(*in_place), path)
    if follows_names or (follows_names is None and in_place):
        return [name if name in edited else None for name in before]
    if sorted(edited[: len(before)]) != sorted(before):
        fix = "Add new classes at the end, and swap names in one update and rename them in another."
        raise PydnError("these names have moved, but the labels have not", path=path, fix=fix)
    return by_number


def _has_swapped_names(reading: Reading, seen: Witnesses) -> bool:
    """Whether a darknet set's names have changed places while its labels have stayed as they were."""
    source, dataset = reading.source, reading.dataset
    if not dataset.names_file or renumbered(source.names, dataset.names) is None:
        return False
    numbers = {source.aliases.get(name): number for number, name in enumerate(source.names)}
    own = {(numbers[class_id], now) for class_id, now in seen if class_id in numbers}
    return _follow_names(source.names, dataset.names, own, dataset.names_file) is False


def _follow_names(
    before: Sequence[str], now: Sequence[str], seen: Witnesses, path: Path | None
) -> bool | None:
    """Whether the labels were renumbered along with these names, or None if no label tells."""
    pairs = [(old, new) for old, new in seen if new < len(now)]
    stayed = any(old == new and before[old] != now[new] and before[old] in now for old, new in pairs)
    followed = any(old != new and before[old] == now[new] for old, new in pairs)
    if stayed and followed:
        cause = "these names have changed places, and some labels were renumbered with them but others not"
        fix = (
            "If the names were wrong, put them back, update, and only then swap them. If the labels are right"
            f" as they are, make the project anew with {argument('force')} and {argument('from_', None)}."
        )
        raise PydnError(cause, path=path, fix=fix)
    return followed if stayed or followed else None


def _aliases(
    readings: Iterable[Reading], renamed: Sequence[str | None], edited: Sequence[str]
) -> dict[str, str]:
    """The project's name for each other spelling: its `class_key`, or what a source still calls it."""
    aliases = {class_key(name): name for name in reversed(edited)}
    for reading in readings:
        own = _own_aliases(reading, renamed)
        aliases |= {theirs: ours for theirs, ours in own.items() if theirs not in edited}
    return aliases


def _own_aliases(reading: Reading, renamed: Sequence[str | None]) -> dict[str, str]:
    """What the project now calls each name that a source has had."""
    pairs = reading.source.aliases.items()
    return {name: ours for name, class_id in pairs if class_id < len(renamed) and (ours := renamed[class_id])}


def _spoken(
    reading: Reading, edited: Sequence[str], own_aliases: dict[str, str], aliases: dict[str, str]
) -> list[str]:
    """The project's name for each number of a source."""
    source, names = reading.source, reading.dataset.names

    def spoken(number: int, name: str) -> str:
        is_nameless = name == numbered_name(number)
        is_as_before = source.names[number : number + 1] == [name]
        # Label files that are used where they are go by the project's names, as darknet reads them.
        if source.is_in_place and (is_nameless or is_as_before) and number < len(edited):
            return edited[number]
        # A former name that comes back beside the one which replaced it is a new class.
        if ours := own_aliases.get(name):
            is_replaced = ours in names and own_aliases.get(ours, ours) == ours
            if name in source.names or not is_replaced:
                return ours
        if is_nameless and number < len(edited):
            return edited[number]
        if name in edited:
            return name
        alias = aliases.get(name) or aliases.get(class_key(name), name)
        return name if alias in names else alias

    return [spoken(number, name) for number, name in enumerate(names)]


def _heirs(
    readings: Sequence[Reading],
    spoken: Sequence[list[str]],
    used: set[str],
    witnesses: Sequence[Witnesses],
    renamed: Sequence[str | None],
) -> dict[int, str]:
    """For each old class that lives on, the name that its weights now go by."""
    became: defaultdict[int, set[str]] = defaultdict(set)
    came_from: defaultdict[str, set[int]] = defaultdict(set)
    for names, seen in zip(spoken, witnesses, strict=True):
        for class_id, number in seen:
            became[class_id].add(names[number])
            came_from[names[number]].add(class_id)

    # The surest sign is that all boxes of a class, and no others, now have one name.
    claims = [
        (class_id, name)
        for class_id, (name, *others) in became.items()
        if not others and came_from[name] == {class_id}
    ]
    # A new name in a darknet set's names file, in the place of one that nothing uses now, renames that class.
    for reading, names in zip(readings, spoken, strict=True):
        for former, name in zip(reading.source.names, names, strict=False):
            class_id = reading.source.aliases.get(former, len(renamed))
            is_replaced = class_id < len(renamed) and renamed[class_id] not in used and name not in renamed
            if is_replaced and reading.dataset.names_file:
                claims.append((class_id, name))
    claims += [(class_id, name) for class_id, name in enumerate(renamed) if name is not None]

    heirs: dict[int, str] = {}
    claimed: set[str] = set()
    for class_id, name in claims:
        if class_id not in heirs and name not in claimed:
            heirs[class_id] = name
            claimed.add(name)
    return heirs
