import pytest

from pydn.data.readers.splits import side_of


@pytest.mark.parametrize(
    ("path", "split"),
    [
        ("obj_Validation_data", "valid"),
        ("chess_test/images", "test"),
        ("images/train2017", "train"),
        ("test tubes", None),
        ("train/test tubes", "train"),
        ("train_and_test", None),
    ],
)
def test_a_folder_names_a_split_or_only_a_subject(path, split):
    assert side_of(path.split("/")) == split
