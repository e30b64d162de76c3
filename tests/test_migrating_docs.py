"""The examples in docs/migrating.md give what the page shows."""

import doctest
from pathlib import Path

from tests.tiny_detector import write_model, write_photo

PAGE = Path(__file__).parents[1] / "docs/migrating.md"


def test_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model()
    write_photo("photo.png")
    for suffix in ("cfg", "weights", "data"):
        Path(f"tiny.{suffix}").rename(f"obj.{suffix}")
    results = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8", verbose=False)
    assert results == (0, PAGE.read_text("utf-8").count(">>>"))
