import re

from hypothesis import given
from hypothesis import strategies as st

from colds.files.natural import in_natural_order


def by_pieces(name):
    pieces = re.split("([0-9]+)", name)
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, name


@given(st.lists(st.text("0019a/. é\udce9", max_size=7), max_size=12))
def test_the_order_is_that_of_text_and_numbers_in_turn(names):
    assert in_natural_order(names) == sorted(names, key=by_pieces)
