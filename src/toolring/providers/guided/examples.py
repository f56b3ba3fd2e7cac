"""Worked examples, which show a guided model the form of its replies.

Each brings tools of its own. So the examples are the same for everyone and stay in the prompt cache, and they
teach a model to choose from the list in front of it.
"""

from dataclasses import dataclass

from ..._util.jsontext import Json


@dataclass(frozen=True)
class Step:
    plan: str
    calls: list[tuple[str, Json, str]]  # Each holds a tool's name, its arguments and its result.


@dataclass(frozen=True)
class Example:
    tools: list[str]
    request: str
    steps: list[Step]
    last_plan: str
    answer: str


EXAMPLES = [
    Example(
        ["renew_loan(loan_id: string): Extend a loan.", "find_loan(title: string): Look up a library loan."],
        "I won't finish Moby Dick in time.",
        [
            Step(
                "First only find_loan, to learn the loan_id. Then renew_loan.",
                [("find_loan", {"title": "Moby Dick"}, '{"loan_id":"L-52"}')],
            ),
            Step("Now renew_loan.", [("renew_loan", {"loan_id": "L-52"}, "Due on 4 May.")]),
        ],
        "Nothing is left to do.",
        "I renewed Moby Dick. It is now due on 4 May.",
    ),
    Example([], "What is a sonnet?", [], "General knowledge: I answer it myself.", "A poem of fourteen lines."),
    Example(
        ["postage(grams: integer, zone: integer): Price a parcel.", "draw_raffle(): Draw one raffle winner."],
        "¿Cuánto cuesta enviar medio kilo a la zona 2? Y sortea dos ganadores.",
        [
            Step(
                "postage for 500 grams, and draw_raffle 2 times.",
                [
                    ("postage", {"grams": 500, "zone": 2}, '{"price":8.45}'),
                    ("draw_raffle", {}, "Inés"),
                    ("draw_raffle", {}, "Tom"),
                ],
            )
        ],
        "Nothing is left to do.",
        "Cuesta 8.45. Los ganadores son Inés y Tom.",
    ),
    Example([], "Why do parcels need stamps?", [], "General knowledge: I answer it myself.", "They pay for delivery."),
    Example(
        ["open_locker(code: string): Open a locker.", "search_members(name: string): Look up a gym member."],
        "Open Yusuf's locker.",
        [
            Step(
                "First only search_members, to learn the code. Then open_locker.",
                [("search_members", {"name": "Yusuf"}, '{"locker":"G7"}')],
            ),
            Step("Now open_locker.", [("open_locker", {"code": "G7"}, "Open.")]),
        ],
        "Nothing is left to do.",
        "Locker G7 is open.",
    ),
]
