"""Numbers and lists as people write them."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A number with its noun in the right form, as in "1 class" and "1,200 boxes"."""
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("s", "x", "ch")) else "s"
    return f"{count:,} {noun}{ending}"


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few of a list, and how many more it has."""
    first = ", ".join(names[:most])
    return first if len(names) <= most else f"{first} and {len(names) - most:,} more"


def between_commas(text: str | None) -> list[str] | None:
    """The words of a list such as "cat, dog", if one is given."""
    if text is None:
        return None
    return [word.strip() for word in text.split(",") if word.strip()]
