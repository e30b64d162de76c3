import pytest

from pydn.data.partners import partners_by_name
from pydn.errors import PydnError


@pytest.mark.parametrize(
    ("names", "others", "expected"),
    [
        ("cat,dog", "dog,bird,cat", [2, 0]),
        ("traffic light,pottedplant,T-shirt", "t_shirt,potted plant,Traffic_Light", [2, 1, 0]),
        ("motorbike,aeroplane,sofa,tvmonitor", "tv,couch,airplane,motorcycle", [3, 2, 1, 0]),
        ("caf\u00e9", "cafe\u0301", [0]),
        ("a,A", "A,a", [1, 0]),
        ("a,A", "A", [None, 0]),
        ("-,_,1-2,-1", "12,1,.", [None] * 4),
        ("crane,kite,crane", "crane,kite,crane", [0, 1, 2]),
        ("crane,crane", "kite,hen,crane", [2, 2]),
    ],
)
def test_partners(names, others, expected):
    assert partners_by_name(names.split(","), others.split(",")) == expected


def test_a_name_that_could_be_two_classes_is_an_error():
    with pytest.raises(PydnError, match="could be class 1"):
        partners_by_name(["cat"], ["dog", "Cat", "CAT"])
