import json
import random
import sys
from typing import Literal

import pytest
from cli_driver import toolring as command
from paths import SUPPORT

from toolring import ConfigError, lint, toolbox
from toolring._lint import RULES, similarity

CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "Such as Oslo."}}}
BARE = {"type": "object", "properties": {"city": {"type": "string"}}}


def made(description="Current weather for one city.", name="get_weather", schema=CITY, **more):
    return {"name": name, "description": description, "input_schema": schema, **more}


def holding(**properties):
    return {"type": "object", "properties": properties}


def taking(name, **form):
    return made(schema=holding(**{name: {"type": "string", "description": "Where to look."} | form}))


def rules(*tools, **options):
    return [finding.rule for finding in lint(tools, **options)]


def rows(text):
    return [[cell.strip() for cell in line.split(" | ")] for line in text.strip().splitlines()]


def cells(text):
    return [cell for row in rows(text) for cell in row]


VAGUE = """
A conversion tool. | Does stuff. | Helper for files | Processes the data and returns the result. | TODO | Search
Handles user accounts. | A useful utility for various tasks. | This tool performs operations on text. | ...
一个转换工具。 | 处理数据 | 用于处理各种文件的工具 | 执行一些相关操作 | 一个很好用的辅助函数 | 変換ツールです。
Una herramienta de conversión.
"""
BOASTS = """
Can do anything. | Use this tool for everything. | Answers any question you have. | Always use this tool.
A powerful assistant that handles all kinds of tasks. | The only tool you will ever need. | Use it for any request.
An all-in-one tool that searches, books and pays. | The best tool for all your needs! | Does whatever the user asks.
万能工具，什么都能做。 | 可以回答任何问题 | 任何情况下都应调用此工具 | 能处理用户的所有请求。
"""
GOOD = """
Current weather for one city. | Add two numbers. | Tool to send email. | Compute the derivative of a function.
Delete all tasks. | Answers any question about the uploaded PDF. | Lists everything in the cart.
Creates a folder, and does not do anything if it exists. | Always call this first to open a session.
Handles all requests for refunds of paid orders. | Convert to Coordinated Universal Time.
查询一个城市的当前天气。 | 发送邮件 | 列出所有任务 | 回答关于订单的任何问题 | 查询天气预报，不能回答所有问题。
指定した都市の現在の天気を返します。 | 도시의 현재 날씨를 조회합니다. | Aktuelles Wetter einer Stadt.
Текущая погода в городе. | ดูสภาพอากาศปัจจุบันของเมือง | शहर का मौसम बताता है। | الطقس الحالي لمدينة واحدة
"""


@pytest.mark.parametrize(
    ("texts", "expected"), [(VAGUE, ["vague-description"]), (BOASTS, ["claims-everything"]), (GOOD, [])], ids=range(3)
)
def test_descriptions(texts, expected):
    assert [text for text in cells(texts) if rules(made(text)) != expected] == []


DATES = """
date | The day of the flight.
date | The date on which you would like information.
checkIn | The check-in date.
start_time | When the meeting starts.
due_date | At most 30 days ahead.
created_at | When it was made.
depart | 出发日期
begin | 会议开始时间，必填
"""
CHOICES = """
unit | Temperature unit, celsius or fahrenheit.
status | One of: open, in progress, closed.
side | Either 'buy' or 'sell'.
colour | Must be red, green or blue.
sort_by | Sort by name, date or size.
mode | How to travel (walk, bike, drive). Default is walk.
cabin | The cabin: economy, business or first
unit | 温度单位，摄氏度或华氏度
rank | 优先等级：高、中、低
seat | 座位类型，可选值为一等座、二等座、商务座
"""
HARMLESS = """
date | The day, as YYYY-MM-DD.
date | 日期，格式如 2026-03-14
cook_time | In minutes.
timezone | An IANA zone.
update | The text of the update.
candidate | Who applied.
field | Sort by date.
path | The file, which can be absolute or relative.
path | 文件路径，可以是绝对路径或相对路径
user | Who to look up (name or email).
state | State or province.
city | A city, such as 'Paris' or 'Rome'.
city | 城市，如北京、上海等
url | Must start with 'http://' or 'https://'.
title | Must be short, clear and polite.
box | Its dimensions (length, width, height).
repo | Repository (owner/repo)
addr | 收货地址（省、市、区）
who | 联系人（姓名或邮箱）
"""


@pytest.mark.parametrize(
    ("texts", "expected"), [(DATES, ["date-format"]), (CHOICES, ["prose-enum"]), (HARMLESS, [])], ids=range(3)
)
def test_parameters(texts, expected):
    assert [text for name, text in rows(texts) if rules(taking(name, description=text)) != expected] == []


def test_a_schema_or_the_tool_may_say_what_a_parameter_does_not():
    assert rules(taking("date", format="date")) == rules(taking("date", type="integer")) == []
    assert rules(taking("unit", description="Either C or F.", enum=["C", "F"])) == []
    assert rules(made("Current weather.\n\nArgs:\n  city: Its name.", schema=BARE)) == []
    assert lint(taking("unit", description="Either C or F."))[0].better == '"enum": ["C","F"]'
    assert lint(taking("unit", description="温度单位，摄氏或华氏"))[0].better == '"enum": ["摄氏","华氏"]'


TWINS = """
get_weather | Get the current weather for a city. | fetch_weather | Fetch current weather conditions for a location.
search_docs | Search the documentation. | find_documents | Find matching documents.
lookup | Look up a customer by email. | crm | Looks up clients by their email.
send | Send a text message. | send_v2 | Send a short text message.
get_weather | 查询指定城市的当前天气 | fetch_weather | 获取某个城市现在的天气情况
"""
SIBLINGS = """
add | Add two whole numbers. | subtract | Subtract two whole numbers.
c_to_f | Convert Celsius to Fahrenheit. | f_to_c | Convert Fahrenheit to Celsius.
c_to_f | 将摄氏度转换为华氏度 | f_to_c | 将华氏度转换为摄氏度
get_order | Get one shop order. | get_orders | Get all shop orders.
mic | Get the input device volume. | speaker | Get the output device volume.
light_on | Turn the light on. | light_off | Turn the light off.
sha1 | Hash a text with SHA-1. | sha256 | Hash a text with SHA-256.
create_order | 创建一个新的订单 | cancel_order | 取消一个已有的订单
"""


@pytest.mark.parametrize(("pairs", "expected"), [(TWINS, ["similar-tools"]), (SIBLINGS, [])], ids=range(2))
def test_pairs(pairs, expected):
    assert [a for a, one, b, other in rows(pairs) if rules(made(one, a), made(other, b)) != expected] == []


def test_a_shared_preamble_makes_no_twins():
    note = "This belongs to the Acme support desk, which tracks company tickets. "
    own = {"get_ticket": "One ticket by id.", "get_user_tickets": "Tickets that a user filed.", "quit": "Log out."}
    assert rules(*(made(note + text, name) for name, text in own.items())) == []


def test_each_tool_meets_a_bounded_number_of_others(monkeypatch):
    compared = []
    monkeypatch.setattr(similarity, "_alike", lambda a, b: compared.append(a.tool.name))
    lint([made(name=f"weather_{n}", schema={}) for n in range(300)])
    assert 0 < compared.count("weather_299") == compared.count("weather_99")


NESTED = holding(a=holding(b=holding(c=CITY)))
WIDE = holding(**{f"p{n}": CITY["properties"]["city"] for n in range(13)})
FAULTS = [
    ("missing-description", "description", made(" ")),
    ("undescribed-parameter", "parameters.stops[].city", taking("stops", type="array", items=BARE)),
    ("deep-nesting", "parameters.a.b.c.city", made(schema=NESTED)),
    ("too-many-parameters", "parameters", made(schema=WIDE)),
    ("unknown-required", "parameters", made(schema=CITY | {"required": ["town"]})),
    ("bad-default", "parameters.n", taking("n", type="integer", maximum=5, default=9)),
    ("bad-default", "parameters.n", taking("n", enum=["a"], default="b")),
    ("invalid-name", "name", made(name="weather.get")),
    ("invalid-name", "parameters.a b", taking("a b")),
    ("invalid-schema", "parameters.n", taking("n", type="float")),
    ("invalid-schema", "parameters", made(schema=[])),
    ("unsupported-keyword", "parameters", made(schema=CITY | {"anyOf": [{"required": ["city"]}]})),
    ("unsupported-keyword", "parameters.n", taking("n", type="array")),
    ("unsupported-keyword", "parameters.n", taking("n", oneOf=[{"minLength": 1}])),
    ("unsupported-keyword", "parameters", made(strict=True)),
    ("token-cost", "description", made("Current weather for one city. " * 120)),
]


@pytest.mark.parametrize(("rule", "place", "tool"), FAULTS)
def test_a_fault_has_its_rule_and_place_and_can_be_ignored(rule, place, tool):
    [finding] = lint(tool)
    assert (finding.tool, finding.rule, finding.place) == (tool["name"], rule, place)
    assert finding.message and finding.better
    assert lint(tool, ignore=[rule]) == []


def test_duplicates_null_defaults_and_dropped_limits():
    assert rules(made(), made()) == ["duplicate-name"]
    assert rules(taking("n", default=None)) == rules(taking("n", maxLength=5)) == []
    assert rules(taking("n", maxLength=5), provider="gemini") == ["unsupported-keyword"]


FLAT = {"name": "get_weather", "description": "Current weather for one city.", "parameters": BARE}
GOOGLE = FLAT | {"parameters": {"type": "OBJECT", "properties": {"city": {"type": "STRING"}}}}
CHAT = {"type": "function", "function": FLAT}
SHAPES = {
    "anthropic": {"messages": [], "tools": [made(schema=BARE), {"type": "web_search_20250305", "name": "web_search"}]},
    "chat": [CHAT],
    "responses and interactions": {"input": "Hi", "tools": [FLAT | {"type": "function"}, {"type": "google_search"}]},
    "gemini": {"contents": [], "tools": [{"functionDeclarations": [GOOGLE]}, {"googleSearch": {}}]},
    "mcp": {"id": 1, "result": {"tools": [FLAT | {"parameters": None, "inputSchema": BARE}]}},
    "one tool": FLAT,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("indent", [None, 2])
def test_every_shape_gives_the_same_finding(shape, indent, tmp_path):
    (file := tmp_path / "tools.json").write_text(json.dumps(SHAPES[shape], indent=indent), encoding="utf-8-sig")
    ended = command("lint", file, "--json")
    assert ended.status == 1
    assert [(one["tool"], one["rule"], one["message"]) for one in ended.json] == [
        ("get_weather", "undescribed-parameter", "city has no description.")
    ]


def test_json_lines_of_tools_and_of_requests(tmp_path):
    (file := tmp_path / "tools.jsonl").write_text(f"{json.dumps(FLAT)}\n\n{json.dumps(made('Stuff.', 'b'))}\n")
    assert [one["tool"] for one in command("lint", file, "--json").json] == ["get_weather", "b"]
    file.write_text(f"{json.dumps({'messages': [], 'tools': [CHAT]})}\n" * 3)
    assert command("lint", file).out.endswith("1 finding in 1 tool.\n")


def test_a_python_file_and_the_exit_status(tmp_path):
    (file := tmp_path / "mine.py").write_text('print("hi")\ndef convert(n: int = "x"):\n    "A conversion tool."\n')
    ended = command("lint", file)
    assert ended.status == 1
    assert ended.out.startswith('convert: description: "A conversion tool." is vague')
    ended = command("lint", file, "--ignore", "vague-description,bad-default", "--ignore", "undescribed-parameter")
    assert (ended.status, ended.out) == (0, "No findings in 1 tool.\n")
    assert command("lint", file, "--ignore", "nothing").status == command("lint").status == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "not JSON"), ("[]", "no tools"), ("[3]", "[0] is not a tool"), ('{"mcpServers":{}}', "--mcp")],
)
def test_a_file_with_no_tools_is_an_error(text, cause, tmp_path):
    (file := tmp_path / "tools.json").write_text(text)
    ended = command("lint", file)
    assert (ended.status, ended.out) == (1, "")
    assert cause in ended.err


def test_a_function_with_a_good_docstring_passes():
    def weather(unit: Literal["C", "F"] = "C"):
        """Current weather here.

        Args:
            unit: Either C or F.
        """

    assert lint(weather) == []


def test_the_built_in_tools_pass():
    tools = [tool for group in toolbox.__all__ if group.endswith("_tools") for tool in getattr(toolbox, group)()]
    assert len(tools) == 21
    assert lint(tools) == []


def test_malformed_definitions_never_crash():
    chance = random.Random(0)
    keys = cells("type | properties | items | required | default | enum | anyOf | $ref | description | pattern | date")
    leaves = [None, True, 3, "", "#", "#/properties", "object", "OBJECT", "array", "(", "\ud800", [], {}]

    def junk(depth):
        if depth == 0 or chance.random() < 0.25:
            return chance.choice(leaves)
        if chance.random() < 0.2:
            return [junk(depth - 1), junk(depth - 1)]
        return {key: junk(depth - 1) for key in chance.sample(keys, 3)}

    tools = [{"name": junk(1), "description": junk(1), "parameters": junk(4) or {}, "strict": True} for _ in range(300)]
    assert "invalid-schema" in rules(*tools)
    (endless := []).append(endless)
    with pytest.raises(ConfigError, match="nested"):
        lint(endless)


@pytest.mark.slow
def test_an_mcp_server_and_one_that_is_dead(tmp_path):
    server = {"command": sys.executable, "args": [str(SUPPORT / "mcp_plain_server.py")]}
    server["env"] = {"PIDS": str(tmp_path / "pids")}
    (file := tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"plain": server}}))
    found = {(one["tool"], one["rule"]) for one in command("lint", "--mcp", file, "--json").json}
    assert ("pid", "missing-description") in found
    file.write_text(json.dumps({"mcpServers": {"dead": server | {"args": ["-c", ""]}}}))
    assert "did not list its tools" in command("lint", "--mcp", file).err


def test_the_help_describes_every_rule():
    shown = command("lint", "--help").out
    assert [rule for rule, finds in RULES.items() if f"{rule}: {finds[:20]}" not in shown] == []
