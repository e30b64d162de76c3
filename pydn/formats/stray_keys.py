"""What to tell the user about the keys of a file that nothing acts on."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydn.formats.cfg import Section
from pydn.formats.keys import Keyed

# One or two slips in a key of ordinary length. darknet's stock files have stray keys that come less close.
_MISSPELLING = 0.8


def review_keys(sections: Iterable[tuple[Section, type[Keyed]]]) -> list[str]:
    """Return one notice for each kind of stray key. A key that means a different network is an error."""
    notices: dict[tuple[str, str], str] = {}
    for section, reader in sections:
        for name, option in section.options.items():
            if name not in reader.keys and (reason := _reason_ignored(section, reader, name)):
                notice = f"{section.path}:{option.line}: {name} is ignored: {reason}"
                notices.setdefault((name, reason), notice)
    return list(notices.values())


def _reason_ignored(section: Section, reader: type[Keyed], name: str) -> str | None:
    """Say why a key is ignored. Return None for a feature that the file switches off anyway."""
    if section.options[name].value == "0" and name in (*reader.refused, *reader.ignored):
        return None
    if name in reader.refused:
        cause = f"pydn does not have darknet's experimental {name}"
        raise section.error(f"{cause}, which changes what [{section.name}] computes", key=name)
    if name in reader.ignored:
        return f"{reader.ignored[name]}."

    unknown = f"[{section.name}] has no such key." if section.name else "there is no such key."
    unset = [key for key in reader.keys if key not in section.options]
    for meant in get_close_matches(name, unset, n=1, cutoff=_MISSPELLING):
        if reader.keys[meant].training:
            return f"{unknown} Did you mean {meant}?"
        fix = f"Did you mean {meant}? If the model was trained with this line as it is, delete the line."
        raise section.error(f"[{section.name}] has no key {name}", key=name, fix=fix)
    return unknown
