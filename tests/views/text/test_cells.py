import json
from pathlib import Path

import pytest

from jupyter_expman.views.text.cells import text_of

# The view's own tests read these too.
CASES = json.loads((Path(__file__).parents[2] / "data" / "digits.json").read_text("utf-8"))


@pytest.mark.parametrize(("value", "text"), CASES)
def test_a_value_has_the_same_digits_as_in_the_view(value, text):
    assert text_of(value) == text
