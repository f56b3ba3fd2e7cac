import re
import runpy

from paths import ROOT

from toolring.cli.chat import HELP

generate = runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_generated_pages_are_up_to_date():
    for path, text in generate().items():
        assert page(path.name) == text, f"{path.name} is stale. Run: python3 dev.py docs"


def test_the_reference_has_each_of_our_environment_variables():
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r"TOOLRING_\w+", source)) == set(re.findall(r"TOOLRING_\w+", page("reference.md")))


def test_the_help_of_chat_names_each_of_its_commands():
    assert [command for command in HELP if command not in page("cli.md")] == []
