"""Rules about how one parameter is described."""

import re
from collections.abc import Iterator

from .._util.jsontext import Json, dumps
from .reading import Fault
from .words import split, word_set

# This matches what follows a name that is being explained, as in "city: ...", "city (str) ..." or "`city`".
EXPLAINED = r"""(?:[`'":：]|\*\*| \(\w| - )"""
DATE_WORDS = word_set("date dates datetime time timestamp deadline birthday birthdate dob due since until")
# This matches a description that starts like "The check-in date" or "出发日期".
DATE_TEXT = re.compile(r"(?i)(the )?([\w-]+ ){0,2}date([.,]|$| (of|to|for|on|when|and|the) )|\w{0,8}(日期|时间)\b")
FORMAT = re.compile(r"(?i)yy|\bdd\b|hh:?mm|%[ymd]|\biso\b|8601|rfc ?\d|unix|epoch|\d[-/:年]\d|natural.language")
FORMAT_OR_DURATION = re.compile(r"(?i)\bformat|\d{4}|seconds|minutes|hours|duration|how long|格式|秒|分钟|小时|超时")
EXAMPLE = re.compile(r"(?i)\be\.?g\b|such as|example|for instance|(?<!ould )\blike\b|如(?![果何下])|例[:：]")

# These words show that a list is incomplete, or that it names the parts of one value.
OPEN_LIST = re.compile(r"(?i)\betc\b|includ|\.\.\.|…|or (any|other)|等(?![级待于座])|starts? with|separat|tuple|分隔")
CHOICE_NAMES = word_set("""type kind unit units mode order sort by status state level priority format method size scale
    direction category action operation class style role color colour tier""")
FREE_VALUES = word_set("""id uuid name username host url path file directory email number address city country null
    empty hash tag query text content message ip 姓名 名称 邮箱 路径 编号 地址 手机号""")
QUOTED = r"""(?<![A-Za-z])['"`‘“「]([^'"`’”」,]{1,30})['"`’”」]"""
OR = r"\bor\b|或者?"
BETWEEN = rf"\s*(?:[,，]\s*)?(?:{OR}|\band\b|[|/、])\s*|[,，]\s*"
# Only a list of choices follows ANNOUNCED. Other lists may follow INTRODUCED, and anything may follow BREAK.
ANNOUNCED = r"one of( the following)?|(options|values|choices)( are|:)|choose (from|between)|可选值|取值|只能是"
INTRODUCED = r"either|(can|must|should) be|[:：]|可以是|必须是|可选|支持"
BREAK = r"^(?!\w+，)|[,，(（]| in | by |\buse "
LIST_START = re.compile(rf"(?i)((?P<announced>{ANNOUNCED})|(?P<introduced>{INTRODUCED})|{BREAK})[为有是:： ]*")
LIST_END = re.compile(r"(?i)[.。;；()（）]|[,，] ?(?:default|默认)|之一|$")


def faults(place: str, name: str, schemas: list[Json], context: str) -> Iterator[Fault]:
    """`schemas` are the parameter's schema, its branches and its items. `context` describes whatever holds it."""
    text = " ".join(description(schemas)[:1000].split())
    keywords = {key for schema in schemas for key in schema}
    explained = text or (name in context and re.search(rf"\b{re.escape(name)}{EXPLAINED}", context))
    if not explained and not keywords & {"const", "properties"}:
        yield "undescribed-parameter", place, f"{name} has no description.", '"<What it is>, such as <an example>."'
    is_text = "type" not in keywords or any("str" in str(schema.get("type")) for schema in schemas)
    if not is_text or keywords & {"enum", "const", "properties", "format", "pattern"}:
        return
    nearby = f"{text} {[schema.get('default') for schema in schemas]} {context}"
    shown = keywords & {"examples", "example"} or EXAMPLE.search(text)
    if values := _choices(name, text):
        reason = f"{name} lists its choices in prose, where nothing enforces them."
        yield "prose-enum", place, reason, f'"enum": {dumps(values)}'
    elif _is_date(name, text) and not (shown or FORMAT.search(nearby) or FORMAT_OR_DURATION.search(text)):
        better = 'Add "As YYYY-MM-DD, such as 2026-03-14." or, for a time, "As HH:MM, 24-hour."'
        yield "date-format", place, f"{name} is a date or time with no format, so a model will guess one.", better


def description(schemas: list[Json]) -> str:
    return next((text for schema in schemas if isinstance(text := schema.get("description"), str) and text.strip()), "")


def _is_date(name: str, text: str) -> bool:
    named = " ".join(split(name))
    by_name = named.rpartition(" ")[2] in DATE_WORDS or re.search("^date (?:of|from|to|range)|ed at$", named)
    return bool(by_name or DATE_TEXT.match(text)) and not re.search(r"(?i)\b(by|up.to).date", f"{named} {text}")


def _choices(name: str, text: str) -> list[str]:
    """The values of a closed list in a description. A weak lead-in needs more evidence, such as the name."""
    if EXAMPLE.search(text) or OPEN_LIST.search(text) or FORMAT.search(text):
        return []
    last_word = "".join(split(name)[-1:])
    named, free = last_word in CHOICE_NAMES, last_word in FREE_VALUES
    if len(quoted := list(dict.fromkeys(re.findall(QUOTED, text)))) > 1:
        side_by_side = re.search(f"{QUOTED}(?:{BETWEEN}){QUOTED}", text) and not free
        return quoted if named or side_by_side or re.search(ANNOUNCED, text, re.IGNORECASE) else []
    for start in LIST_START.finditer(text):
        run = LIST_END.split(text[start.end() :], maxsplit=1)[0].strip()
        items = re.split(BETWEEN, run)
        item = r"(?!the |your )[\w+-]{1,24}(?: \w+)?" if start["announced"] else r"[A-Za-z0-9_+-]{1,24}|\w{1,5}"
        if len(items) < 2 or not all(re.fullmatch(item, one) for one in items):
            continue
        offered = re.search(OR, run) or (len(items) > 2 and (named or "," not in run))
        introduced = start["introduced"] and not free and not FREE_VALUES.intersection(split(run))
        if start["announced"] or (offered and (named or introduced) and items[0].lower() not in CHOICE_NAMES):
            return items
    return []
