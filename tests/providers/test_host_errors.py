"""Errors in the words of real hosts, on every wire."""

import pytest
from scripted import Failure, Reply
from scripted.model import EVERY_WIRE

from toolring import ProviderError
from toolring.events import Retrying
from toolring.providers.windows import stated_window
from toolring.wires.failures import failure


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("You exceeded your current quota. Please retry in 52s.", 52),
        ("Limit on tokens per minute (TPM). Please try again in 22.5s. The next plan has 1M per day.", 22.5),
        ("Please try again in 1m2s", 62),
        ("Please try again in 340ms.", 0.34),
        ("Please retry after 6 seconds.", 6),
        ("Please wait 1 minute and 5 seconds before retrying.", 65),
        ("Try again in 5 different ways.", None),
    ],
)
def test_a_wait_in_the_text(words, seconds):
    error = failure({"error": {"message": words}}, 429)
    assert (error.kind, error.retry_after) == ("transient", pytest.approx(seconds))
    assert failure(words, 429, {"retry-after": "3"}).retry_after == 3


@pytest.mark.parametrize("wire", EVERY_WIRE)
def test_the_run_waits_as_the_text_asks(serve, wire):
    *events, result = serve([Failure(503, message="Try again in 7ms."), Reply("done")], wire).agent().stream("Go.")
    assert result.text == "done" and [event.seconds for event in events if isinstance(event, Retrying)] == [0.007]


@pytest.mark.parametrize("wire", EVERY_WIRE)
@pytest.mark.parametrize(
    ("status", "words", "advice"),
    [
        (429, "Rate limit reached on tokens per day (TPD): Limit 100000. Please try again in 9s.", "limits"),
        (429, "Rate limit exceeded: free-models-per-day", "limits"),
        (413, "Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 9000", "max_tokens"),
    ],
)
def test_a_spent_allowance_is_neither_retried_nor_compacted(serve, wire, status, words, advice):
    model = serve([Failure(status, message=words)], wire)
    with pytest.raises(ProviderError, match=advice) as raised:
        model.agent().run("Go.")
    assert (raised.value.kind, len(model.requests)) == ("final", 1)


@pytest.mark.parametrize(
    "words",
    [
        "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8192]",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Input length (9000 tokens) exceeds the maximum allowed length (8192 tokens).",
        "Requested token count exceeds the model's maximum context length of 8192 tokens.",
        "You passed 9000 input tokens. However, the model's context length is only 8192 tokens",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "This model's maximum prompt length is 8192 but the request contains 9000 tokens.",
        "Prompt contains 9000 tokens, too large for model with 8192 maximum context length",
        "Your request exceeded model token limit: 8192",
        "Please reduce the length of the messages or completion. Current length is 9000 while limit is 8192",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens",
        "prompt token count of 9000 exceeds the limit of 8192",
        "Prompt has 9,000 tokens, but the configured context size is 8,192 tokens",
    ],
)
def test_overflow_and_its_window(words):
    error = failure({"error": {"message": words}}, 400)
    assert (error.kind, stated_window(error)) == ("overflow", 8192)


def test_the_range_of_another_setting_is_no_overflow():
    assert failure("Range of max_tokens should be [1, 8192]", 400).kind == "final"
