"""A draft is known by its text alone, until a person touches it."""

import pytest

from pydn.data.drafts import as_draft, is_draft
from pydn.data.faults import Faults
from pydn.data.labels import label_text, read_labels

BOXES = [(0, (0.5, 0.5, 0.25, 0.125)), (1, (0.3, 0.4, 0.2, 0.1))]
DRAFT = as_draft(label_text(BOXES))


def test_a_draft_is_a_plain_label_file_with_the_same_boxes(tmp_path):
    (tmp_path / "a.txt").write_text(DRAFT)
    faults = Faults()
    labels = read_labels(tmp_path / "a.txt", 2, faults)
    assert labels.tolist() == [pytest.approx([class_id, *box], abs=1e-6) for class_id, box in BOXES]
    assert faults == Faults()
    assert is_draft(DRAFT.splitlines())


@pytest.mark.parametrize(
    "touched",
    ["", label_text(BOXES), "1" + DRAFT[1:], DRAFT.partition("\n")[2], DRAFT + "0 0.5 0.5 0.1 0.1\n"],
    ids=["emptied", "saved again", "another class", "a box deleted", "a box added"],
)
def test_any_touch_makes_it_a_persons(touched):
    assert not is_draft(touched.splitlines())
