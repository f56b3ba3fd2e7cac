import json
import runpy

import pytest
from calling import calls
from paths import ROOT
from scripted import Reply

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("name", ["bare_loop.py", "with_agent.py"])
@pytest.mark.slow
def test_the_example_answers_from_the_tools_result(name, serve, monkeypatch, capsys):
    def script(request):
        assert request.prompt == "Do I need an umbrella in Paris?"
        assert request.tools["get_weather"]["required"] == ["city"]
        wrong, right = (yield calls(("get_weather", {}), ("get_weather", {"city": "Paris"}))).results
        assert wrong.is_error and "city" in wrong.text
        yield Reply(f"Yes: {right.text}.")

    for variable, value in serve(script).env.items():
        monkeypatch.setenv(variable, value)
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert capsys.readouterr().out == "Yes: 18°C, light rain.\n"


def test_many_jobs_asks_nothing_the_second_time(serve, monkeypatch, capsys, tmp_path):
    def script(request):
        if request.results:
            return Reply(json.dumps({"write_to_customer": True, "why": request.results[0].text}))
        return calls(("track", {"order": request.prompt[-4:-1]}))

    model = serve(script)
    for variable, value in model.env.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        runpy.run_path(str(EXAMPLES / "many_jobs.py"), run_name="__main__")
        assert capsys.readouterr().out.endswith("A-3 write_to_customer=True why='lost'\n") and len(model.requests) == 6
