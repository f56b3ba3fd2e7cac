"""Rules about a tool's own description."""

import re
from collections.abc import Iterator

from .._util.jsontext import shorten
from . import words
from .reading import Definition, Fault

TEMPLATE = '"<Verb> <what>, given <which input>. Returns <what>. Use it when <case>."'
# "This tool sends mail" and "Tool to send mail" only mention that it is a tool.
LEAD_IN = re.compile(r"(?i)\bthis tool|\b(?:tool|helper|utility) (?:to|that|which)\b|[此该本]工具")

ABLE = r"\b(?:do|does|handles?|answers?|solves?|knows?|performs?|can complete|helps?(?: you)? with|capable of)"
MEANT_FOR = r"\b(?:use|used|call|works?|good|useful|suitable|tool|assistant|solution)(?: this| it| me)? (?:for|on)"
WORK = r"(?:task|question|request|problem|query|queries|need|purpose|situation|topic|job)s?"
ALL_WORK = (
    rf"(?:anything|everything|it all|whatever|(?:any|all|every)(?: and all| \w+ of| user| your| possible)? {WORK})"
)
# "Any question about billing" is limited. "Any question you have" is not.
UNLIMITED = r"(?=$| (?:you|the user|a user|at all|whatsoever|and|or|for you|(?:on|about|in) any))"
ALL_WORK_ZH = "(?:任何|所有|一切)(?:类型的?)?(?:问题|問題|任务|任務|事情?|请求|需求|情况|场景)"
CLAIMS = (
    rf"(?:{ABLE}|{MEANT_FOR}) (?:\w+ly |almost |just about )?{ALL_WORK}{UNLIMITED}",
    r"\b(?:all.purpose|all.in.one|do.everything|universal|general.purpose) (?:tool|assistant|helper)(?! for| to)",
    r"\balways (?:use|call|prefer) (?:this|it|me)(?: tool| function)?$|should always be used$",
    r"\bonly tool you\b.{0,12}need|\b(?:no matter|regardless of) what the user (?:asks|wants|says)",
    r"\b(?:whenever|when|if) (?:you|the user) (?:need|ask|want)s? anything$|\banything else you need",
    f"(?:处理|處理|回答|解决|解決|完成|用于|[能以你]做)(?:用户的?|你的)?{ALL_WORK_ZH}(?=$|[和或、]|的?通?用?工具)",
    f"(?<!的){ALL_WORK_ZH}下?[都均]",
    "[万萬全]能的?(?:工具|助手)|[无無]所不[能知]|什[么麼]都(?:能|会|可以)|[无不]论用户[问说]什么",
)
CLAIM = re.compile("|".join(CLAIMS), re.IGNORECASE)
DENIAL = re.compile(r"(?i)\b(?:not|never|cannot|without|before)\b|n['’]t\b|不(?!论)|无法|并非")


def faults(tool: Definition) -> Iterator[Fault]:
    if not tool.text:
        yield "missing-description", "description", "It has no description, so a model has only its name.", TEMPLATE
    elif claim := _claim(tool.text):
        reason = f'"{claim}" claims everything, so a model will take it for other tools\' work.'
        yield "claims-everything", "description", reason, '"Use it for <these cases>. It cannot <the nearest other>."'
    elif _is_vague(tool.text):
        reason = f'"{shorten(tool.text, 80)}" is vague: it does not say what the tool does, to what, or when to use it.'
        yield "vague-description", "description", reason, TEMPLATE


def _claim(text: str) -> str:
    for clause in re.split(r"[.,;:!?。，；：！？—]| - ", " ".join(text.split())):
        if (found := CLAIM.search(clause.rstrip())) and not DENIAL.search(clause[: found.start()]):
            return found[0]
    return ""


def _is_vague(text: str) -> bool:
    """An action and its object take two words, or four Chinese characters. A hedge needs a third word."""
    said = set(words.split(LEAD_IN.sub(" ", text))) - words.GRAMMAR - words.GENERAL
    count = sum((len(word) + 1) // 2 if re.match(f"[{words.HAN}]", word) else 1 for word in said - words.HEDGES)
    return count < (3 if said & words.HEDGES else 2)
