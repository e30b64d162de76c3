"""The one way that a project changes: it is locked, planned in memory, checked, and committed once.

`pydn new` syncs from nothing and `-update` from the project as it is. They differ only in the model that they
add to the change: a cfg that is filled in, or the weights of the last round.
"""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pydn.data.data_file import DataFile
from pydn.data.dataset import numbered_name
from pydn.data.home import RECORD, Home, landmark
from pydn.data.paths import shortened
from pydn.data.record import VERSION, Record
from pydn.errors import PydnError, argument
from pydn.files.change import LOCK, Change, changing
from pydn.files.reading import exists, reason
from pydn.models.project_folder import find_project, is_project
from pydn.projects import migrations
from pydn.projects.contents import Contents, no_contents, read_contents, with_list_edits
from pydn.projects.darknet_files import DarknetFiles
from pydn.projects.layout import STORE
from pydn.projects.plan import Plan
from pydn.wording import counted

log = logging.getLogger(__name__)

_LANDMARKS = 8


@contextmanager
def syncing(folder: Path) -> Iterator[Change]:
    """Lock a folder, which is made if need be. If the work fails, nothing of it is left behind."""
    made = [path for path in (folder, *folder.absolute().parents) if not exists(path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        fix = f"Put it elsewhere with {argument('out', None)}."
        raise PydnError(f"cannot make a project here: {reason(error)}", path=folder, fix=fix) from error
    with ExitStack() as stack:
        stack.callback(_remove_empty, made)
        change = stack.enter_context(changing(folder))
        unpacked = set((folder / STORE).glob("*"))
        try:
            yield change
        except UnicodeEncodeError as error:
            _tidy(folder, unpacked)
            cause = "a project cannot hold a path that is not Unicode"
            raise PydnError(
                cause, path=folder, fix="Rename the folders of the project and its set."
            ) from error
        except BaseException:
            if not change.is_committed:
                _tidy(folder, unpacked)
            raise


def contents_of(home: Home, data: DataFile, *, is_trained: bool) -> Contents:
    """A project of any version, as a sync starts from it."""
    contents = read_contents(home, data)
    if contents.record.version < VERSION:
        return migrations.upgraded(contents, home, is_trained=is_trained)
    return replace(contents, entries=with_list_edits(contents.entries, contents.lists))


def contents_in(folder: Path) -> Contents:
    """The project in a folder, which need not have one yet. One without a record counts as trained."""
    if not is_project(folder):
        return no_contents(folder)
    data = find_project(folder).data
    return contents_of(data.home or Home(folder), data, is_trained=True)


def stage_data(change: Change, plan: Plan, files: DarknetFiles, name: str, *, start_is_trained: bool) -> None:
    """Add all of a plan to a change but its model: the converted files, darknet's files and the record."""
    root = plan.old.root
    converted = plan.conversion.stage(change, plan.classes.names)
    files.stage(change)
    entries = [image.entry for image in plan.images]
    # No stamp covers an image that was listed by hand, so a project that has one is always read.
    is_stamped = all(entry.source or entry.state == "away" for entry in entries)
    record = Record(
        f"{name}.data",
        VERSION,
        made_in=str(root),
        landmarks=_landmarks(plan),
        links=files.links,
        lists=files.checksums,
        names=plan.classes.names,
        start_is_trained=start_is_trained,
        sources=plan.sources,
        converted=converted if is_stamped else "",
    )
    change.write(root / RECORD, record.with_entries(entries).encoded())
    for replaced in (migrations.SEEN, migrations.LEDGER):
        if exists(root / replaced):
            change.remove(root / replaced)


def report(plan: Plan) -> None:
    """Say what was read, and everything that is left out or moved."""
    for reading in plan.readings:
        dataset = reading.dataset
        if dataset.has_boxes and dataset.form != "darknet" and not reading.is_unchanged:
            counts = f"{counted(len(dataset.samples), 'image')} with {counted(len(dataset.labels), 'box')}"
            log.info("%s is in the form %s: %s.", shortened(dataset.root), dataset.form, counts)
        is_nameless = dataset.names[:1] == [numbered_name(0)]
        if reading.is_first and reading.source.path and is_nameless and plan.old.names:
            log.warning(
                "%s names no classes, so its labels go by the project's numbers.", shortened(dataset.root)
            )
    plan.findings.log_notices()

    kinds: dict[str, list[str]] = {}
    for image in plan.images:
        if notice := image.notice:
            kinds.setdefault(notice, []).append(image.entry.path)
    for notice, paths in kinds.items():
        log.warning("%s (%s, such as %s).", notice, f"{len(paths):,}", shortened(plan.old.place(paths[0])))


def _landmarks(plan: Plan) -> dict[str, int]:
    """A few of the files that the project needs outside its folder, from all over its sources."""
    outer = [one.entry.path for one in plan.images if one.sample and one.entry.path.startswith("..")]
    paths = outer[:: max(len(outer) // _LANDMARKS, 1)]
    paths += [source.path for source in plan.sources if source.path.startswith("..")]
    return {path: landmark(plan.old.place(path)) for path in paths if plan.old.place(path).is_file()}


def _tidy(folder: Path, unpacked: set[Path]) -> None:
    """Remove what a failed sync has unpacked, and the lock of a folder that has not become a project."""
    for path in set((folder / STORE).glob("*")) - unpacked:
        shutil.rmtree(path, ignore_errors=True)
    _remove_empty([folder / STORE])
    if not exists(folder / RECORD):
        with suppress(OSError):
            (folder / LOCK).unlink()


def _remove_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
