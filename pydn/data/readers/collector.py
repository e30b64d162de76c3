"""What a form's reader hands its labels to, and the shape of such a reader."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydn.data.dataset import CocoOrigin, Side
from pydn.data.faults import Faults
from pydn.data.readers.documents import File
from pydn.data.readers.folder import Folder
from pydn.data.readers.matching import ImageIndex, Match
from pydn.data.readers.shapes import FrameSize, LabelShape, class_name
from pydn.errors import PydnError
from pydn.files.text import excerpt


class Entry(NamedTuple):
    """What the file `origin` says of one image."""

    origin: Path
    shapes: Sequence[LabelShape]
    size: FrameSize | None = None  # the image's, if the file states it
    side: Side | None = None
    is_in_pixels: bool = True  # otherwise the shapes are in fractions of the upright image
    is_draft: bool = False
    doubt: str | None = None  # if the file does not say what its numbers are, how its owner can say so
    coco: CocoOrigin | None = None


class Collector:
    """Gathers an export's classes, and the entries of each of its images."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.index = ImageIndex(folder)
        self.faults = Faults()
        self.names: dict[str, None] = {}
        self.has_crowds = False
        self.entries: defaultdict[Path, list[tuple[int, Entry]]] = defaultdict(list)  # with their strengths
        self.first_lost: tuple[str, Path] | None = None  # an image that is not there, and the file naming it

    def declare(self, names: Iterable[str]) -> None:
        """Add classes, in the export's own order. Files are merged by name, and not by number."""
        self.names |= dict.fromkeys(filter(None, map(class_name, names)))

    def add(self, written: str, entry: Entry, match: Match | None = None) -> None:
        """Add the image that the entry's file calls `written`. A reader may have its `match` already."""
        images, strength = match or self.index.find(written, entry.origin)
        if len(images) == 1:
            self.entries[images[0]].append((strength, entry))
        elif images:
            self.note("labels are left out, since several images have the name that they give", images[0])
        else:
            self.lose(written, entry.origin)

    def lose(self, written: str, origin: Path) -> None:
        """Count an image, or a folder of them, that is not there."""
        self.first_lost = self.first_lost or (written, origin)
        example = excerpt(self.first_lost[0])
        self.note(f"labels are left out whose images are missing, such as {example}", origin)

    def note(self, cause: str, path: Path) -> None:
        """Tell the user of something that was left out or worked round. Like causes make one notice."""
        self.faults.note(cause, path)

    def on_notice(self, notice: PydnError) -> None:
        self.faults.notices.append(notice)

    @contextmanager
    def reading(self, path: Path, image: str | None = None) -> Iterator[None]:
        """Keep an error in the file `path`, or in its part about one `image`, and go on after the block."""
        try:
            yield
        except PydnError as error:
            if image is not None:
                error.cause += f", in the labels of {excerpt(image)}"
            self.faults.add_error(error, path)


class Form(NamedTuple):
    """A form of labels, and its reader."""

    name: str
    describes: Callable[[File], bool]  # whether a file is one of those that `read` takes
    read: Callable[[Sequence[Path], Collector], None]
    has_rows: bool = False  # its boxes are in darknet's label files
    is_per_image: bool = False  # each file that describes it is about one image
