import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seaspot.models.training.datasets.coco import parse_coco
from seaspot.models.training.datasets.yolo import parse_classes, parse_yolo
from seaspot.schemas.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        b"0 0.5 0.5 0.5 0.25",
        b"\xef\xbb\xbf\r\n0\t.5\t.5\t.5\t.25  \r\n",
        b"0.0 0.5 0.5 0.5 0.25 0.91\n",
        b"0 .25 .375 .75 .375 .5 .625",
    ],
)
def test_yolo_boxes_read_the_same_however_they_were_saved(text):
    [label] = parse_yolo(text, "a.txt", {0: "Swimmer"})
    assert (label.box, label.kind) == ((0.25, 0.375, 0.5, 0.25), "person")


def test_a_bad_yolo_line_is_named():
    with pytest.raises(InputError, match=r"a\.txt, line 2"):
        parse_yolo(b"0 .5 .5 .1 .1\n0 0,5 0,5 0,1 0,1", "a.txt", {})


@pytest.mark.parametrize(
    ("name", "text"),
    [("classes.txt", b"a\r\nb\r\n"), ("data.yaml", b"names: [a, b]"), ("data.yaml", b"names: {1: b, 0: a}")],
)
def test_class_names_come_from_a_list_or_a_mapping(name, text):
    assert parse_classes(text, name) == {0: "a", 1: "b"}


@given(st.binary() | st.text('0123456789. \n-einfa[]{}":,').map(str.encode))
def test_any_bytes_are_read_or_refused_with_a_message(text):
    for parse in (
        lambda: parse_yolo(text, "a", {}),
        lambda: parse_classes(text, "a"),
        lambda: parse_coco(text, "a", ""),
    ):
        with contextlib.suppress(InputError):
            assert isinstance(parse(), tuple | dict | list)
