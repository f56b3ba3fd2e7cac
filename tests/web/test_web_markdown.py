"""The routes that render Markdown and find sessions."""

import pytest
from web_driver import serving

from toolring import Agent
from toolring.testing import ScriptedModel


@pytest.fixture
def site():
    with serving(Agent(ScriptedModel([]))) as served:
        yield served


def link(address, label):
    return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer">{label}</a>'


def test_inline_markup(site):
    plain = ["2**10 and 3**4", "2*3*4", "(a+b)**2 - x**y", "a_b_c", "[a](javascript:alert(1))", "[a](/api/sessions)"]
    cases = {text: text for text in plain} | {
        "**2**10 is large**": "<strong>2**10 is large</strong>",
        "***both*** **H**ello": "<em><strong>both</strong></em> <strong>H</strong>ello",
        "[a [1]](https://x.test/A_(b))": link("https://x.test/A_(b)", "a [1]"),
        "![a](https://x.test/a.png)": link("https://x.test/a.png", "image: a"),
        "[![a](https://x.test/a.png)](https://x.test/)": link("https://x.test/", "image: a"),
        "![<b>]() [a]()": "image: &lt;b&gt; <a>a</a>",
        "<script>`<b>`": "&lt;script&gt;<code>&lt;b&gt;</code>",
    }
    assert site.api("POST", "markdown", list(cases)) == [f"<p>{html}</p>" for html in cases.values()]


@pytest.mark.parametrize("body", [b"{", [1], ["x"] * 21, ["x" * 120_001]])
def test_bad_texts_are_refused(site, body):
    status, _, said = site.fetch("POST", "/api/markdown", body)
    assert (status, b"up to 20 texts" in said) == (400, True)


@pytest.mark.parametrize("query", ["page=-1", "page=x", "text=" + "a+" * 101])
def test_a_bad_search_is_refused(site, query):
    assert site.fetch("GET", f"/api/find?{query}")[0] == 400
