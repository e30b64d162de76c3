"""Finding the same class in two lists of names. A class is its name, and never its number."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pydn.errors import PydnError, did_you_mean

# darknet's coco.names spells these as Pascal VOC does, and COCO's own files do not.
_COCO_SPELLINGS = {"aeroplane": "airplane", "motorbike": "motorcycle", "sofa": "couch", "tvmonitor": "tv"}
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d])[\s_-]+(?=\w)|(?<=\w)[\s_-]+(?=[^\W\d])")


def class_key(name: str) -> str:
    """What two spellings of a name share. Case does not count, nor what stands between its words."""
    key = _BETWEEN_WORDS.sub("", unicodedata.normalize("NFC", name).strip().casefold())
    return _COCO_SPELLINGS.get(key, key)


def partners_by_name(names: Sequence[str], others: Sequence[str]) -> list[int | None]:
    """For each of `names`, the number of the same class among `others`, or None if they lack it.

    A name that is spelt alike in both lists is that class alone, so a set of letters keeps a and A apart.
    """
    alike = set(names) & set(others)

    def key(name: str) -> tuple[bool, str]:
        return (True, name) if name in alike else (False, class_key(name))

    numbers = defaultdict(list)
    for number, other in enumerate(others):
        numbers[key(other)].append(number)

    partners: list[int | None] = []
    for number, name in enumerate(names):
        candidates = numbers[key(name)]
        if number in candidates:  # ImageNet has two classes called crane
            partners.append(number)
        elif len(candidates) > 1:
            first, second = candidates[:2]
            cause = (
                f"the class {name} could be class {first} ({others[first]}) or {second} ({others[second]})"
            )
            raise PydnError(cause, fix="Give each class a name of its own.")
        else:
            partners.append(candidates[0] if candidates else None)
    return partners


def classes_called(words: Iterable[str | int], names: Sequence[str]) -> list[int]:
    """The classes that some words stand for: names in any case, numbers, or ranges such as 5-8."""
    class_ids: list[int] = []
    for word in map(str, words):
        named = [class_id for class_id, name in enumerate(names) if name.casefold() == word.casefold()]
        span = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", word)
        numbered = range(len(names))[int(span[1]) : int(span[2] or span[1]) + 1] if span else ()
        if not (named or numbered):
            raise PydnError(f"this model has no class {word}", fix=did_you_mean(word, names))
        class_ids += named or numbered
    return class_ids
