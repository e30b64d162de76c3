"""The examples in docs/api.md give what the page shows. Each section runs alone, in an empty folder."""

import doctest
import shutil
from pathlib import Path

import pytest

from tests.squares import write_squares

PAGE = Path(__file__).parents[2] / "docs/api.md"
SECTIONS = {text.partition("\n")[0]: text for text in PAGE.read_text("utf-8").split("\n## ") if ">>>" in text}
MODEL = "yolo-fastest-1.1"


@pytest.mark.parametrize("title", SECTIONS)
def test_examples(request, tmp_path, monkeypatch, title):
    monkeypatch.chdir(tmp_path)
    if MODEL in SECTIONS[title]:
        corpus = request.getfixturevalue("corpus")
        for path in (corpus / "photos/dog.png", *(corpus / "models" / MODEL).glob(f"{MODEL}.*")):
            shutil.copy(path, tmp_path)  # found here, the model is not downloaded
    shutil.copytree(PAGE.parents[1] / "data", "data", ignore=shutil.ignore_patterns("*.weights"))
    write_squares(Path("squares"))
    monkeypatch.setattr("pydn.tasks.detector.template._iterations", lambda *arguments: 4)
    examples = doctest.DocTestParser().get_doctest(SECTIONS[title], {}, title, str(PAGE), 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert (failed, attempted) == (0, SECTIONS[title].count(">>>"))
