import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolring import ProviderError
from toolring.wires import streams
from toolring.wires.streams import DONE, StreamParser

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
FORMS = {
    "events": lambda text: f"event: chunk\ndata: {text}\n\n",
    "events with CRLF": lambda text: f": ping\r\n\r\nid: 1\r\ndata:{text}\r\n\r\n",
    "events with CR": lambda text: f"data: {text}\r\r",
    "events with no gap": lambda text: f"data: {text}\n",
    "events over lines": lambda text: f"data: {text[:1]}\ndata: {text[1:]}\n\n",
    "lines": lambda text: f"{text}\n",
}


def parse(data, size=None):
    values = []
    parser = StreamParser(values.append)
    for at in range(0, len(data), size or len(data)):
        parser.feed(data[at : at + (size or len(data))])
    parser.close()
    return values


@quick
@given(
    st.lists(st.text('a:"\\{ \n\r\x0b\x1c\x85\u2028\u2029\ufeffé😀'), min_size=1, max_size=4),
    st.sampled_from(list(FORMS.values())),
    st.integers(1, 40),
)
def test_values_survive_every_form_and_every_cut_into_chunks(texts, form, size):
    values = [{"text": text} for text in texts]
    assert parse("".join(form(json.dumps(v, ensure_ascii=False)) for v in values).encode(), size) == values


def outcome(data, size=None):
    try:
        return parse(data, size)
    except (ValueError, ProviderError) as error:
        return type(error)


@quick
@given(
    st.lists(
        st.sampled_from([b"data:", b"event: error", b":", b"\n", b"\r\n", b"{", b"}", b"[DONE]", b"x", b"\xff", b" "]),
        min_size=1,
    ),
    st.integers(1, 9),
)
def test_the_reading_of_any_bytes_does_not_depend_on_the_chunks(pieces, size):
    assert outcome(b"".join(pieces), size) == outcome(b"".join(pieces))


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("data", "values"),
    [
        (b'\xef\xbb\xbfdata: {"a": 1}\n\ndata: [DONE]', [{"a": 1}, DONE]),
        (b'\n{\n  "a": [\n    1\n  ],\n\n  "data": null\n}', [{"a": [1], "data": None}]),
        (b'x-trace: 7\nretry: 5\ndata:\n\ndata: ping\n\ndata: {"a": 1}\n\n', [{"a": 1}]),
        (b'data: {"a": "\xff\traw"}\n\n', [{"a": "\ufffd\traw"}]),
        (b'event: error\ndata: {"message": "No"}\n\ndata: {}\n\n', [{"error": {"message": "No"}}, {}]),
        (b'event: error\ndata: {"error": "No"}\n\n', [{"error": "No"}]),
        (b"event: error\ndata: No\n\n", [{"error": "No"}]),
        (b'error: {"code": 400}\n\n', [{"error": {"code": 400}}]),
        (b'data: {}\n\n{"error": "No"}', [{}, {"error": "No"}]),
    ],
)
def test_what_servers_send(data, values, size):
    assert parse(data, size) == values


@pytest.mark.parametrize("data", [b'data: {"a": \n\ndata: {}\n\n', b'{"a": 1}\n{"a"', b'{"a"\n{"a": 1}\n'])
def test_a_broken_value_is_never_passed_over(data):
    assert outcome(data) is json.JSONDecodeError


def test_a_value_is_delivered_as_soon_as_its_line_ends():
    values = []
    StreamParser(values.append).feed(b'data: {"a": 1}\n')
    assert values == [{"a": 1}]


def test_a_very_long_line_in_small_chunks():
    value = {"text": "é" * 1_000_000}
    assert parse(f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode(), 999) == [value]


def test_an_endless_reply_is_refused(monkeypatch):
    monkeypatch.setattr(streams, "MAX_BYTES", 2**20)
    with pytest.raises(ProviderError, match="larger than 1 MiB"):
        parse(b"data: " + b"x" * 2**20, 2**16)
