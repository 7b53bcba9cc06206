import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from pipeline.design.matrix import Column
from pipeline.engine.codec import decode, encode, fingerprint
from pipeline.errors import Caution
from pipeline.spec.predictors import Form


def test_plain_values_keep_their_types():
    value = {
        1: (float("inf"), -0.0, 0.1 + 0.2, 2**70, None, True, "é\n"),
        ("a", 2): [frozenset("xy"), range(1, 9, 2), b"\x00\n", Counter(a=2), np.float32(0.1), np.bool_(True)],
        "records": [Caution("topic", "text"), Column("a", 0, (("a", 1),)), Form(knots=3, label="Age")],
    }
    again = decode(encode(value))
    assert again == value
    assert repr(again[1]) == repr(value[1])
    assert [*map(type, again["a", 2] + again["records"])] == [*map(type, value["a", 2] + value["records"])]
    assert again["records"][2].model_fields_set == {"knots", "label"}
    assert np.isnan(decode(encode(float("nan"))))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24.0).reshape(2, 3, 4).transpose(1, 2, 0),
        np.asfortranarray(np.arange(6).reshape(2, 3)),
        np.empty((0, 3), bool),
        np.array(2.5),
        np.array(["a", "bc"]),
    ],
)
def test_arrays_keep_their_shape_type_and_order_in_memory(array):
    again = decode(encode(array))
    np.testing.assert_array_equal(again, array, strict=True)
    assert again.flags.writeable
    assert not array.size or again.strides == array.strides


def test_views_of_arrays():
    whole = np.arange(12.0).reshape(3, 4)
    for view in whole[:, 1], whole[::-1, ::2], np.broadcast_to(whole[0], (2, 4)):
        np.testing.assert_array_equal(decode(encode(view)), view)


def test_frames():
    frame = pd.DataFrame({"x": [1.5, np.nan, 3], "g": pd.Categorical(["b", None, "a"], ["b", "a"]), "t": list("uvw")})
    for rows in frame, frame.iloc[[2, 0]], frame[[]]:
        pd.testing.assert_frame_equal(decode(encode(rows)), rows, check_column_type=False)


@pytest.mark.parametrize("name", ["pathlib:Path", "pipeline.engine.codec:encode", "pipeline.engine.cache:Path"])
def test_only_our_own_records_are_built(name):
    with pytest.raises(ValueError, match="not one of"):
        decode(json.dumps([["record", name, ["dict"]], []]).encode() + b"\n")


def test_a_fingerprint_ignores_labels_and_nothing_else():
    assert fingerprint(Form(type="linear")) == fingerprint(Form(label="Age", unit="years"))
    unlike = [Form(), Form(knots=3), Form(role=None), {"label": "a"}, {"label": "b"}, 1, 1.0, True, [1], (1,)]
    unlike += [np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    assert len(set(map(fingerprint, unlike))) == len(unlike)
