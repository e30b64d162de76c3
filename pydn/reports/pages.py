"""Writing a report: one HTML page that needs no other file, and perhaps a CSV beside it."""

import logging
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydn.errors import PydnError
from pydn.files.reading import exists, reading
from pydn.files.writing import make_folder, replacing
from pydn.reports.spreadsheets import write_csv
from pydn.reports.text import legible, shared_folders

log = logging.getLogger(__name__)

# What the start of an earlier report's files has in it. R quotes headings too, but writes no byte order mark.
_SIGNATURES = {".html": b'<meta name="generator" content="pydn">', ".csv": b'\xef\xbb\xbf"image","label'}


class Page:
    """The place for a report. It is claimed before the work, and refused if a file of the user's is there."""

    def __init__(self, folder: Path, name: str = "report", *, has_table: bool = True) -> None:
        self.path, self.table = folder / f"{name}.html", folder / f"{name}.csv"
        make_folder(folder)
        for path in filter(exists, (self.path, self.table) if has_table else (self.path,)):
            _require_own(path)

    def write(self, template: str, images: Sequence[Path], **values: Any) -> None:
        """`template` is a path in the package. Captions tell each of the `images` from the others."""
        from jinja2 import Environment, PackageLoader, StrictUndefined

        jinja = Environment(
            loader=PackageLoader("pydn", "."),
            autoescape=True,
            finalize=lambda value: legible(value) if type(value) is str else value,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        shared = shared_folders(images)
        jinja.filters["short_path"] = lambda path: Path(*path.parts[shared:]).as_posix()
        jinja.filters["percent"] = "{:.1%}".format
        jinja.filters["number"] = "{:,}".format
        text = jinja.get_template(template).render(date=time.strftime("%Y-%m-%d %H:%M"), **values)
        with replacing(self.path, durable=False) as file:
            file.write(text.encode())
        log.info("Report: %s", self.path)

    def write_table(self, headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
        """Write the CSV, whose first column is the image."""
        write_csv(self.table, ["image", *headings], rows)


def _require_own(path: Path) -> None:
    with reading(path, "an earlier report") as file:
        if _SIGNATURES[path.suffix] not in file.read(256):
            cause = "this file is not as pydn writes it, so it is not overwritten"
            raise PydnError(cause, path=path, fix="Move it, or write the report in another folder.")
