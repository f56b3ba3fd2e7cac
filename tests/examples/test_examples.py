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
