import asyncio
import runpy

import pytest
from aiohttp.test_utils import TestClient, TestServer
from calling import calls
from paths import ROOT
from scripted import Reply

from toolring import tool

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("name", ["bare_loop.py", "with_agent.py"])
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


def test_the_web_service_approves_after_a_restart_and_outlives_its_client(serve, tmp_path):
    make_app = runpy.run_path(str(EXAMPLES / "web_service.py"))["make_app"]
    model = serve([calls("refund"), Reply("Refunded.")])
    began, may_end = asyncio.Event(), asyncio.Event()

    @tool(approval=True)
    async def refund() -> str:
        began.set()
        await may_end.wait()
        return "Paid."

    def service():  # A test server cancels the handler of a client that leaves.
        return TestClient(TestServer(make_app(model.agent(tools=[refund]), str(tmp_path / "s.db"))))

    async def main():
        async with service() as client:
            [call] = (await (await client.post("/chats/ann", json={"prompt": "Refund."})).json())["pending"]
        async with service() as client:
            assert (await client.post("/chats/bob", json={"approve": call["id"]})).status == 400
            leaving = asyncio.ensure_future(client.post("/chats/ann", json={"approve": call["id"]}))
            await began.wait()
            leaving.cancel()
            await asyncio.sleep(0.05)
            assert (await client.post("/chats/ann", json={})).status == 409
            may_end.set()
            while (response := await client.post("/chats/ann", json={})).status == 409:
                await asyncio.sleep(0.02)
            assert await response.json() == {"stop": "done", "text": "Refunded.", "pending": []}

    asyncio.run(asyncio.wait_for(main(), 30))
    assert model.requests[1].results[0].text == "Paid."
