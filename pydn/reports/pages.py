"""Writing a report: one HTML page that needs no other file, and perhaps a CSV beside it."""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydn.errors import PydnError, argument
from pydn.files.reading import exists, reading
from pydn.files.suffixes import checked_suffix
from pydn.files.writing import make_folder, replacing
from pydn.reports.spreadsheets import Row, write_csv
from pydn.reports.text import ShortPaths, legible
from pydn.wording import counted

log = logging.getLogger(__name__)

# What the start of an earlier report's files has in it. R quotes headings too, but writes no byte order mark.
_SIGNATURES = {".html": b'<meta name="generator" content="pydn">', ".csv": b'\xef\xbb\xbf"image","label'}


class Page:
    """The place for a report. It is claimed before the work, and refused if a file of the user's is there."""

    def __init__(self, place: Path, name: str = "report", *, has_table: bool = True) -> None:
        """Claim NAME.html in the folder `place`, or `place` itself if that names a page."""
        folder = place
        if place.suffix.lower() == ".html" and not place.is_dir():
            folder = place.parent
            name = place.stem
        elif not exists(place):
            checked_suffix(place, (), "Name a folder for the report, or end the name with .html.")
        self.path = folder / f"{name}.html"
        self.table = folder / f"{name}.csv"
        make_folder(folder)
        for path in filter(exists, (self.path, self.table) if has_table else (self.path,)):
            _require_own(path)

    def write(self, template: str, images: Sequence[Path], **values: Any) -> None:
        """Write the page. `template` is a path in the package, and `images` are all that it is about."""
        from jinja2 import Environment, PackageLoader, StrictUndefined

        jinja = Environment(
            loader=PackageLoader("pydn", "."),
            autoescape=True,
            finalize=lambda value: legible(value) if type(value) is str else value,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        paths = ShortPaths(images)
        jinja.filters["short_path"] = paths.caption
        jinja.filters["short_paths"] = paths.in_text
        jinja.globals["argument"] = argument
        jinja.filters["counted"] = counted
        jinja.filters["percent"] = "{:.1%}".format
        jinja.filters["number"] = "{:,}".format
        date = time.strftime("%Y-%m-%d %H:%M")
        text = jinja.get_template(template).render(date=date, table=self.table.name, **values)
        with replacing(self.path, durable=False) as file:
            file.write(text.encode())
        log.info("Report: %s", self.path)

    def write_table(self, headings: Sequence[str], rows: Sequence[tuple[Path, Row]]) -> None:
        """Write the CSV, from each image and its row."""
        paths = ShortPaths(image for image, _ in rows)
        write_csv(self.table, ["image", *headings], ([paths.from_here(image), *row] for image, row in rows))


def _require_own(path: Path) -> None:
    with reading(path, "an earlier report") as file:
        if _SIGNATURES[path.suffix] not in file.read(256):
            cause = "this file is not as pydn writes it, so it is not overwritten"
            raise PydnError(cause, path=path, fix="Move it, or write the report in another folder.")
