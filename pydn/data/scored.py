"""What keeps a score honest: only a person's labels count, on images that the weights have not learnt."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from pydn.data.data_file import DataFile
from pydn.data.dataset import Dataset, Identity, Sample
from pydn.data.faults import Faults
from pydn.data.home import RECORD, Home
from pydn.data.identity import compare, identified
from pydn.data.paths import relative
from pydn.data.record import VERSION, Entry, packed
from pydn.errors import PydnError, update_call
from pydn.files.change import changing
from pydn.files.reading import exists
from pydn.formats.lists import read_names, renumbered


def fit_to_score(data: DataFile, samples: Sequence[Sample], faults: Faults) -> list[Sample]:
    """The samples, less those of the valid and test lists that would make a score too good.

    Drafts are left out of any set. A project also knows what it has trained on, and is about to.
    """
    unfit = [sample for sample in samples if sample.side != "train" and sample.is_draft]
    for sample in unfit:
        cause, fix = "these labels are a draft, so they are not scored", "Check its boxes, and save the file."
        faults.notices.append(PydnError(cause, path=sample.label_file, fix=fix))
    home = _recording_home(data)
    for sample in _trained_on(home, samples) if home else ():
        cause = f"this {sample.side} image, or a copy of it, is used for training, so it is not scored"
        faults.notices.append(
            PydnError(cause, path=sample.image, fix=f"{update_call()} moves it to the train list.")
        )
        unfit.append(sample)
    left_out = {(sample.image, sample.side) for sample in unfit}
    return [sample for sample in samples if (sample.image, sample.side) not in left_out]


def trained_on_by(data: DataFile, samples: Sequence[Sample]) -> list[Sample]:
    """Those held-out samples of another set that the project of this .data file has trained on."""
    home = _recording_home(data)
    return _trained_on(home, samples) if home else []


def known_identities(data: DataFile, samples: Sequence[Sample]) -> dict[Path, Identity]:
    """What a project's record says that the files of these samples showed."""
    home = _recording_home(data)
    return _known_identities(home, samples) if home else {}


def record_training(data: DataFile, samples: Sequence[Sample]) -> None:
    """Note in a project's record that its weights are about to learn from these identified samples.

    The caller holds the backup folder, so no update can come between this and the run.
    """
    home = _recording_home(data)
    if not (home and home.record):
        return
    entries = list(home.entries)
    places = {(home.place(entry.file), entry.identity.digest): place for place, entry in enumerate(entries)}
    for sample in samples:
        image = home.absolute(sample.image)
        place = places.setdefault((image, sample.identity.digest), len(entries))
        if place == len(entries):  # the user has listed or changed it since the last update
            path = relative(image, home.outer_starts[0] if not image.is_relative_to(home.root) else home.root)
            entries.append(Entry(path, identity=sample.identity, labels=packed(sample.labels), state="away"))
        entries[place] = replace(entries[place], is_trained=True)
    if Home(home.folder).record != home.record:
        raise PydnError("this project was changed just now", path=home.folder, fix="Train it again.")
    if entries != home.entries:
        with changing(home.folder) as change:
            change.write(change.folder / RECORD, home.record.with_entries(entries).encoded())
            change.commit()


def require_home(data: DataFile) -> None:
    """Refuse a project that has moved, if its lists may now lead to another set's images."""
    home = _recording_home(data)
    if home and home.is_lost and any(entry.file.startswith("..") for entry in home.entries):
        cause = "this project has moved, and it does not recognise the images that its lists now lead to"
        raise PydnError(
            cause, path=home.folder, fix=f"Run {update_call()}, and name its set if that is elsewhere."
        )


def require_numbering(data: DataFile, dataset: Dataset) -> None:
    """Refuse a project whose labels were renumbered since its update: its weights go by the old numbers.

    That is so if names have changed places, in its own names file or a set's, and labels have changed too.
    """
    home = _recording_home(data)
    if not (home and home.record):
        return
    spellings = [(data.path, home.record.names, dataset.names)]
    for source in home.record.sources:
        if source.names_file and exists(path := home.place(source.names_file)):
            spellings.append((path, source.names, read_names(path)))
    for path, before, now in spellings:
        class_id = renumbered(before, now)
        if class_id is not None and _has_other_classes(home, dataset.samples):
            cause = f"class {class_id} was {before[class_id]} at the last update, but is now {now[class_id]}"
            raise PydnError(
                cause, path=path, fix=f"Run {update_call()}, so that the weights follow the labels."
            )


def _has_other_classes(home: Home, samples: Sequence[Sample]) -> bool:
    """Whether a label that is used where it is has another class than the record has, or is not in it."""
    recorded = {home.place(entry.file): entry for entry in home.entries if entry.state != "away"}
    for sample in samples:
        entry = recorded.get(home.absolute(sample.image))
        if not entry or not (entry.converted or entry.as_sample(sample.image).class_ids == sample.class_ids):
            return True
    return False


def _recording_home(data: DataFile) -> Home | None:
    """The folder of the project, if its record knows its images."""
    home = data.home
    return home if home and home.record and home.record.version == VERSION else None


def _known_identities(home: Home, samples: Sequence[Sample]) -> dict[Path, Identity]:
    recorded = {home.place(entry.file): entry.identity for entry in home.entries if entry.state != "away"}
    images = {sample.image: home.absolute(sample.image) for sample in samples}
    return {image: recorded[place] for image, place in images.items() if place in recorded}


def _trained_on(home: Home, samples: Sequence[Sample]) -> list[Sample]:
    """The samples of the valid and test lists that are the same image as one that is trained on."""
    held_out = [sample for sample in samples if sample.side != "train"]
    if not held_out:
        return []
    known = _known_identities(home, held_out)
    known |= {sample.image: sample.identity for sample in held_out if sample.identity.digest}
    held_out = identified(held_out, known, Faults())  # scoring reports an image that cannot be read
    trained = [entry.as_sample(home.place(entry.file)) for entry in home.entries if entry.is_trained]
    trained += [sample for sample in samples if sample.side == "train" and sample.identity.digest]
    placed = [dataclasses.replace(sample, image=home.absolute(sample.image)) for sample in held_out]
    firsts = compare([*trained, *placed]).same[len(trained) :]
    return [sample for sample, first in zip(held_out, firsts, strict=True) if first < len(trained)]
