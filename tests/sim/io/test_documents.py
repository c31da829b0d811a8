import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.errors import InputError
from sim.io import documents
from sim.io.documents import read_documents

OBJECTS = [{"id": "a", "x": [1, [2]], "text": 'a "]}" {'}, {"id": "b", "x": {}}, {"id": "c"}]
LINES = [json.dumps(each) for each in OBJECTS]


def read(tmp_path, content, name="file.json"):
    """Each document's line, with its object or its complaint."""
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    results = []
    for document in read_documents(tmp_path / name):
        try:
            results.append((document.line, document.parse()))
        except InputError as error:
            results.append((document.line, str(error)))
    return results


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("\n".join(LINES), [1, 2, 3]),
        ("\ufeff" + "\r\n\r\n".join(LINES) + "\r\n", [1, 3, 5]),
        ("".join(f"\ufeff{line}\n" for line in LINES), [1, 2, 3]),
        ("\n".join("\ufeff" + json.dumps(each, indent=1) for each in OBJECTS), [1, 11, 15]),
        (json.dumps(OBJECTS), [1, 1, 1]),
        ("[\n" + ",\n".join(LINES) + "\n]\n", [2, 3, 4]),
        ("[" + ",\n".join(LINES) + "]", [1, 2, 3]),
        (json.dumps(OBJECTS, indent=2), [2, 12, 16]),
        ("\n".join(json.dumps(each, indent=1) for each in OBJECTS), [1, 11, 15]),
    ],
)
def test_every_layout_gives_the_objects_and_their_lines(tmp_path, text, lines):
    assert read(tmp_path, text) == list(zip(lines, OBJECTS, strict=True))


@pytest.mark.parametrize("position", range(3))
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"id": "z", "x": {"dam": [1, 2', "after x.dam["),
        ('{"id": "z", "x": [1,', "not valid JSON: it is cut off"),
        ('{"id": "z', "not valid JSON: it is cut off"),
        ("{'id': 'z'}", "not valid JSON at column 2"),
        ("[1, 2]", "should be a JSON object"),
        ("Results:", "not valid JSON"),
        ('{"x": ' + "[" * 5000 + "]" * 5000 + "}", "nested more than 200 deep"),
    ],
)
def test_a_bad_line_loses_no_other(tmp_path, bad, message, position):
    results = [value for _, value in read(tmp_path, "\n".join([*LINES[:position], bad, *LINES[position:]]))]
    assert message in results.pop(position)
    assert results == OBJECTS


@pytest.mark.parametrize(
    "cut", ['{"id": "z", "x": [1, 2', '{"id": "z", "x": [1,', '{"id": "z"', '{"id": "z', "{"]
)
@pytest.mark.parametrize(
    "layout",
    [
        "{cut}\nTraceback (most recent call last):\n{0}\n{1}\n{2}\n",
        "{cut}\n{cut}\n{0}\n{cut}\n{1}\n{2}\n",
        "[INFO] starting\n{0}\n{cut}\n{1}\n{2}\n",
    ],
)
def test_a_cut_off_object_swallows_no_line_after_it(tmp_path, layout, cut):
    results = [value for _, value in read(tmp_path, layout.format(*LINES, cut=cut))]
    assert [value for value in results if isinstance(value, dict)] == OBJECTS
    assert len(results) >= len(OBJECTS) + layout.count("{cut}")


@pytest.mark.parametrize("cut", ['{"id": "z", "x": [1, 2', '{"id": "z"', "{"])
def test_an_array_with_an_unclosed_object_is_refused_at_that_line_and_never_copied(tmp_path, cut):
    first, (line, complaint), *_ = read(tmp_path, f"[\n  {LINES[0]},\n  {cut}\n  {LINES[1]}\n]\n")
    assert (first, line) == ((2, OBJECTS[0]), 3) and "not valid JSON at line 4, column 3" in complaint
    with pytest.raises(InputError, match="the rest would be lost"):
        [document.as_line() for document in read_documents(tmp_path / "file.json")]


def test_nested_objects_may_start_their_lines(tmp_path):
    nested = {"id": "a", "dams": [{"id": "b"}, {"id": "c"}]}
    assert read(tmp_path, json.dumps(nested, indent=0)) == [(1, nested)]
    assert read(tmp_path, '{"id": "a", "dams": [\n{"id": "b"},\n{"id": "c"}]}') == [(1, nested)]


def test_a_cut_off_array_keeps_its_whole_objects(tmp_path):
    text = json.dumps(OBJECTS)
    for cut in -1, -4:
        *whole, (_, complaint) = read(tmp_path, text[:cut])
        assert [value for _, value in whole][:2] == OBJECTS[:2]
        assert "cut off" in complaint


def test_a_cut_off_gzip_keeps_its_whole_lines(tmp_path):
    *whole, (line, complaint) = read(tmp_path, gzip.compress("\n".join([*LINES, ""]).encode())[:-4], "a.gz")
    assert [value for _, value in whole] == OBJECTS
    assert line == 4
    assert "cannot be read" in complaint


def test_numbers_too_large_for_a_float_are_infinite(tmp_path):
    [(_, value)] = read(tmp_path, '{"x": [1e999, -' + "9" * 5000 + ", " + "9" * 5000 + ".5, 7]}")
    assert value == {"x": [float("inf"), -float("inf"), float("inf"), 7]}


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 100)
    assert "the line is longer than the limit" in read(tmp_path, LINES[2] + "\n" + "x" * 200)[1][1]


def test_an_id_is_found_wherever_it_stands(tmp_path):
    (tmp_path / "a").write_text(json.dumps({"meta": {"id": "inner", "pad": "x" * 999}, "id": "outer"}))
    assert [document.peek("id") for document in read_documents(tmp_path / "a")] == ["outer"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'{}[]",:\\\n 1-e.', '"id"', "\x00", "é", LINES[0]]), min_size=1))
def test_no_text_gets_past_the_reader_as_another_error(tmp_path_factory, pieces):
    text = "x".join(["".join(pieces), ""])
    assert all(isinstance(value, dict | str) for _, value in read(tmp_path_factory.getbasetemp(), text))
