import pytest

from pydn.data.readers.numbers import PROGRAMS, UNKNOWN, notation_of, number
from pydn.errors import PydnError


@pytest.mark.parametrize(
    "text", ["1200.5", "1200,5", "1,200.5", "1.200,5", "1 200,5", "1\u202f200,500", "1'200.5", "1.2005e3"]
)
def test_numbers_that_can_mean_only_one_thing(text):
    assert number(text, "x", UNKNOWN) == 1200.5


@pytest.mark.parametrize(
    ("text", "other", "value"),
    [
        ("1.200", "10,5", 1200),
        ("1,200", "10,5", 1.2),
        ("1.200", "10.5", 1.2),
        ("1,200", "0.125", 1200),
        ("1.200", "1.300,5", 1200),
    ],
)
def test_another_number_shows_the_decimal_mark(text, other, value):
    assert number(text, "x", notation_of([text, other, "7"], PROGRAMS)) == value


@pytest.mark.parametrize("others", [[], ["7", "2.400"], ["1,5", "1.5"]])
def test_a_mark_that_nothing_explains(others):
    with pytest.raises(PydnError, match="may mark thousands or decimals"):
        number("1.200", "x", notation_of(others, UNKNOWN))
