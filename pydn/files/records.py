"""A file whose records are written as they come, so that memory does not grow with their number."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pydn.files.writing import replacing


class RecordFile:
    """A file of records that is being written."""

    def __init__(self, file: BinaryIO, separator: str) -> None:
        self._file = file
        self._separator = separator
        self.count = 0
        self.is_whole = True

    def add(self, record: str) -> None:
        """Write a record. A path that is in no encoding holds lone surrogates, which are spelt out."""
        text = self._separator + record if self.count else record
        try:
            self._file.write(text.encode(errors="backslashreplace"))
        except OSError:
            self.is_whole = False
            raise
        self.count += 1


@contextmanager
def record_file(
    path: Path, opening: str = "", separator: str = "", closing: str = ""
) -> Iterator[RecordFile]:
    """A run that is interrupted, or fails after its first record, leaves a whole file of what it did."""
    failure: BaseException | None = None
    with replacing(path) as file:
        file.write(opening.encode())
        records = RecordFile(file, separator)
        try:
            yield records
        except (Exception, KeyboardInterrupt) as error:
            if not (records.count and records.is_whole):
                raise
            failure = error
        file.write(closing.encode())
    if failure:
        raise failure
