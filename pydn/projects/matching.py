"""Finding which of a project's entries each image of its sources is, by what it shows."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from pydn.data.dataset import Sample
from pydn.data.frames import original_name
from pydn.data.identity import Likeness, compare
from pydn.data.record import Entry, packed
from pydn.projects.contents import Contents
from pydn.projects.sources import Reading


@dataclass(slots=True)
class Match:
    """An image file: what the project knew of it, what a source gives of it now, or both."""

    entry: Entry | None
    sample: Sample | None
    reading: int = -1  # the position of the sample's source


def match(old: Contents, readings: Sequence[Reading]) -> tuple[list[Match], Likeness]:
    """Pair entries with samples, one to one, and say which of the matches are the same image.

    Where sources share an image, only one's copy is taken: a person's before a draft, and then the later.
    """
    entries = old.entries
    found = [Match(None, one, number) for number, each in enumerate(readings) for one in each.dataset.samples]
    samples, likeness = _compared(old, [one.sample for one in found if one.sample])

    first = len(entries)  # of the samples that were found
    sources = {first + place: one.reading for place, one in enumerate(found)}
    taken = _without_superseded(samples, sources, likeness, [one.dataset.has_boxes for one in readings])
    waiting = sorted(range(first), key=lambda place: entries[place].state != "listed")
    partners = _paired(waiting, taken, _keys(samples, likeness))

    matches = [Match(entries[partners[p]] if p in partners else None, samples[p], sources[p]) for p in taken]
    unmatched = sorted(set(waiting) - set(partners.values()))
    matches += [Match(entries[place], None) for place in unmatched]
    return matches, likeness.among([*taken, *unmatched])


def _compared(old: Contents, found: Sequence[Sample]) -> tuple[list[Sample], Likeness]:
    """A sample for each entry and then those `found`, with their likeness.

    Most entries are just like a sample, which then stands for both.
    """
    distinct = list(found)
    by_path = {old.written(sample.image): place for place, sample in enumerate(found)}
    places = []
    for entry in old.entries:
        place = by_path.get(entry.path)
        if place is None or (entry.identity, entry.labels) != (
            found[place].identity,
            packed(found[place].labels),
        ):
            place = len(distinct)
            distinct.append(entry.as_sample(old.place(entry.path)))
        places.append(place)
    places += range(len(found))
    return [distinct[place] for place in places], compare(distinct).among(places)


def _without_superseded(
    samples: Sequence[Sample], sources: dict[int, int], likeness: Likeness, has_boxes: Sequence[bool]
) -> list[int]:
    """The positions that stay. Each file of a later source takes the place of one of an earlier."""

    def image_at(place: int) -> Hashable:
        # Without boxes to agree on, a like look is too little to drop a file for.
        sample = samples[place]
        is_certain = has_boxes[sources[place]] and len(sample.labels)
        return likeness.same[place], "" if is_certain else original_name(sample.image)

    by_people = {image_at(place) for place in sources if not samples[place].is_draft}
    kept: Counter[Hashable] = Counter()
    offered: Counter[Hashable] = Counter()
    taken = []
    for place in sorted(sources, key=lambda place: -sources[place]):
        image = image_at(place)
        if samples[place].is_draft and image in by_people:
            continue
        offered[image, sources[place]] += 1
        if offered[image, sources[place]] > kept[image]:
            kept[image] += 1
            taken.append(place)
    return sorted(taken)


def _keys(samples: Sequence[Sample], likeness: Likeness) -> list[Callable[[int], Hashable]]:
    """What an entry and a sample must have in common to be one, from the surest sign to the least sure."""
    same = likeness.same
    return [
        lambda place: (same[place], samples[place].image),
        lambda place: (samples[place].identity.digest, samples[place].image.name),
        lambda place: samples[place].identity.digest,
        lambda place: (same[place], original_name(samples[place].image)),
        lambda place: same[place],
    ]


def _paired(
    entries: Sequence[int], found: Sequence[int], keys: Sequence[Callable[[int], Hashable]]
) -> dict[int, int]:
    """For each of the `found` positions that has one, its partner among those of the `entries`."""
    partners: dict[int, int] = {}
    for key in keys:
        used = set(partners.values())
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for place in entries:
            if place not in used:
                waiting[key(place)].append(place)
        for place in found if waiting else ():
            if place not in partners and (candidates := waiting.get(key(place))):
                partners[place] = candidates.popleft()
    return partners
