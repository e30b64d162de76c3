"""The files that make up a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydn.data.data_file import DataFile
from pydn.errors import PydnError


class ModelFiles(NamedTuple):
    """A model's cfg, with the other files that are known to go with it."""

    cfg: Path
    weights: Path | None = None
    names: Path | None = None
    data: DataFile | None = None
    source: Path | None = None  # the ONNX file that the cfg and the weights are converted from
    is_spelt_out: bool = (
        False  # whether the user has named the cfg and the weights by their paths, as in darknet
    )

    @property
    def named(self) -> Path:
        """The file that the user knows the network by."""
        return self.source or self.cfg

    @property
    def paths(self) -> list[Path | None]:
        """The files that no output may overwrite."""
        return [self.cfg, self.weights, self.names, self.source, self.data.path if self.data else None]

    @contextmanager
    def blaming_source(self) -> Iterator[None]:
        """Make an error in a converted cfg name the user's file, and not one in the cache."""
        try:
            yield
        except PydnError as error:
            if self.source and error.path == self.cfg:
                error.path = self.source
                error.line = None
            raise
