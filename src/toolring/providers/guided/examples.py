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
                "renew_loan needs a loan_id, which I was not given. find_loan gives it.",
                [("find_loan", {"title": "Moby Dick"}, '{"loan_id":"L-52"}')],
            ),
            Step("Still to do: renew L-52.", [("renew_loan", {"loan_id": "L-52"}, "Due on 4 May.")]),
        ],
        "Nothing is left to do.",
        "I renewed Moby Dick. It is now due on 4 May.",
    ),
    Example([], "How many lines does a sonnet have?", [], "General knowledge, so no tool.", "Fourteen."),
    Example(
        ["postage(grams: integer, zone: integer): Price a parcel.", "draw_raffle(): Draw one raffle winner."],
        "¿Cuánto cuesta enviar medio kilo a la zona 2? Y sortea dos ganadores.",
        [
            Step(
                "postage for 500 grams, and draw_raffle 2 times. I have all the values.",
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
]
