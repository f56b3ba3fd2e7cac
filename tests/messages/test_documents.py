"""A PDF stands wherever an image can. The wires' own tests say how each one sends it."""

import pytest

from toolring import Agent, ConfigError, Document, Image, Session
from toolring.testing import ScriptedModel, call
from toolring.toolbox import file_tools

PDF = b"%PDF-1.7\n1 0 obj << /Type /Page >> endobj\n\xff\xfe\n%%EOF\n"
REPORT, CHART = Document(PDF, name="report.pdf"), Image(b"\x89PNG chart")


def test_documents_and_images_come_back_from_a_store_as_what_they_were(tmp_path):
    def gather():
        return {"report": REPORT, "chart": [CHART], "notes": "x" * 40_000}

    model, session = ScriptedModel([call("gather"), "Read."]), Session.open(tmp_path / "s.db", "s")
    Agent(model, tools=[gather]).run([REPORT, CHART, "Compare."], session=session)
    prompt, _, results, _ = Session.open(tmp_path / "s.db", "s").messages
    (result,) = results.results
    assert (prompt.parts[:2], result.documents, result.images) == ((REPORT, CHART), [REPORT], [CHART])
    assert result.text.startswith('{"report":"[document 1]","chart":["[image 1]"]')
    assert "[document: report.pdf]" in session.export("markdown")


def test_read_file_gives_a_pdf_whole(tmp_path):
    (tmp_path / "report.pdf").write_bytes(PDF)
    (tmp_path / "about.txt").write_text("A PDF begins with %PDF-1.7")
    model = ScriptedModel([[call("read_file", path=name) for name in ("report.pdf", "about.txt")], "Read."])
    Agent(model, tools=file_tools(tmp_path)).run("Read.")
    assert [result.documents for result in model.requests[1].results] == [[REPORT], []]
    assert Document.open(tmp_path / "report.pdf") == REPORT


def test_what_is_no_pdf_is_refused_in_a_prompt_and_left_out_of_a_result():
    def broken():
        return Document(b"Hello", "application/pdf")

    model = ScriptedModel([call("broken"), "Sorry."])
    with pytest.raises(ConfigError, match="is not a PDF"):
        Agent(model).run([broken(), "Read."])
    Agent(model, tools=[broken]).run("Read.")
    assert model.requests[1].results[0].text == "(The document was left out: it is not a PDF.)"
