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
    failed: bool = False


@dataclass(frozen=True)
class Example:
    tools: list[str]
    request: str
    steps: list[Step]
    last_plan: str
    answer: str
    language: str = "English"
    searches_with: str | None = None  # The tool that opens a result of the example before, which was trimmed.


# The examples' tools that change nothing.
READING = {
    *("list_loans", "postage", "kiln_status", "open_card"),
    *("read_sign", "open_minutes", "scan_result", "search_members", "locker_details"),
}

# A first plan says what is given before it names a tool. Otherwise a small model takes any value for an id.
EXAMPLES = [
    Example(
        [
            "renew_loan(loan_id: string): Extend a loan.\n  optional months: integer.\n  optional days: integer.",
            "list_loans(): List the user's library loans.",
        ],
        "I need another three weeks with Moby Dick.",
        [
            Step(
                "The user wants to keep Moby Dick 3 weeks longer. Given: a title and a duration. Does a tool do that? "
                "Yes, renew_loan, but it takes a loan id, not a title. So first list_loans, to find the id.",
                [("list_loans", {}, "L-9 Dracula, late\nL-52 Moby Dick\nL-60 Emma, late")],
            ),
            Step(
                "The result shows that Moby Dick is L-52. Is a call left to make? Yes, renew_loan. 3 weeks is 21 days.",
                [("renew_loan", {"loan_id": "L-52", "days": 21}, "Due on 4 May.")],
            ),
        ],
        "The loan is extended. Is a call left to make? No.",
        "I renewed Moby Dick. It is now due on 4 May.",
    ),
    Example(
        [],
        "My notice says overdue. What does that mean?",
        [],
        "The user asks what 'overdue' means. That is general knowledge, so I need no tool.",
        "That a book was not brought back in time.",
    ),
    Example(
        [],
        "Verlängere alle verspäteten.",
        [
            Step(
                "The user wants every late loan extended. The result above shows that L-9 and L-60 are late. Does a "
                "tool do that? Yes, renew_loan. The ids differ, so each gets its own call.",
                [("renew_loan", {"loan_id": "L-9"}, "Done."), ("renew_loan", {"loan_id": "L-60"}, "Done.")],
            )
        ],
        "Both are extended. Is a call left to make? No.",
        "Dracula und Emma sind verlängert.",
        "German",
    ),
    Example(
        [
            "postage(kilos: number, zone: integer): Price a parcel.\n  optional express: boolean. (default: false)",
            "draw_raffle(prize: string): Draw one raffle winner.",
            "buy_stamps(euros: number, count: integer): Buy stamps of one value.",
        ],
        "Compra doce sellos de 1.35 €. ¿Y cuánto cuesta enviar 400 g a la zona 2, y a la 5?",
        [
            Step(
                "The user wants 12 stamps of 1.35 euros, and the price of 400 grams to zone 2 and to zone 5. Given: a "
                "value, a count, a weight and zones. Does a tool do that? Yes, buy_stamps, and postage for each zone. "
                "It takes kilos, and 400 grams is 0.4 kilos.",
                [
                    ("buy_stamps", {"euros": 1.35, "count": 12}, "Bought."),
                    ("postage", {"kilos": 0.4, "zone": 2}, '{"price":8.45}'),
                    ("postage", {"kilos": 0.4, "zone": 5}, '{"price":14}'),
                ],
            )
        ],
        "The stamps are bought, and I have both prices. Is a call left to make? No.",
        "Compré 12 sellos. Cuesta 8.45 a la zona 2 y 14 a la zona 5.",
        "Spanish",
    ),
    Example(
        [],
        "How many days will 3 kilos take to reach zone 4?",
        [],
        "The user wants the delivery time to zone 4. Given: a weight and a zone. Does a tool do that? No: postage "
        "gives a price, not a time.",
        "I cannot tell how long it will take. I can only price the parcel.",
    ),
    Example(
        [],
        "Three winners for the hampers, please.",
        [
            Step(
                "The user wants 3 winners of a hamper. Given: a prize and a count. Does a tool do that? Yes, "
                "draw_raffle, which takes a prize. It draws one winner, so I run it 3 times.",
                [("draw_raffle", {"prize": "hamper"}, winner) for winner in ("Inés", "Tom", "Bo")],
            )
        ],
        "I have 3 of 3 winners. Is a call left to make? No.",
        "Inés, Tom and Bo each win a hamper.",
    ),
    Example([], "Hi, all well?", [], "The user is only chatting, so I need no tool.", "All well, thanks."),
    Example(
        [
            "kiln_status(): Tell how full the pottery kiln is.",
            "fire_kiln(hours: integer): Light the kiln.",
            "open_card(card: string): Return the text of an index card.",
        ],
        "If the kiln is over half full, fire it for 5 hours.",
        [
            Step(
                "The user wants the kiln fired if it is over half full. Given: a condition. Does a tool do that? Yes, "
                "fire_kiln, but I must check the condition. So first kiln_status.",
                [("kiln_status", {}, '{"full":"30%"}')],
            )
        ],
        "The result shows 30%. Is that over half? No, so I must not fire it. Is a call left to make? No.",
        "It is only 30% full, so I did not fire it.",
    ),
    Example(
        [],
        "Fire it for twice the time on the raku card.",
        [
            Step(
                "The user wants the kiln fired for twice the time on a card. Given: a card's name. Does a tool do "
                "that? Yes, fire_kiln, but it takes hours, and those are inside the card. So first open_card, to read "
                "it.",
                [("open_card", {"card": "raku"}, "White glaze, 9 hours")],
            ),
            Step(
                "The result shows 9 hours. Is a call left to make? Yes, fire_kiln with 2 * 9 = 18.",
                [("fire_kiln", {"hours": 18}, "Lit.")],
            ),
        ],
        "It is lit. Is a call left to make? No.",
        "I fired it for 18 hours.",
    ),
    Example(
        [],
        "My son wants to know how hot clay must get to harden.",
        [],
        "The user wants to know a fact about clay. That is general knowledge, so I need no tool.",
        "About 1,000 °C.",
    ),
    Example(
        [
            "set_sign(text: string): Put a text on the door sign.",
            "read_sign(): Return the door sign's text.\n  optional rows: integer. (default: 9)",
        ],
        "I need two lines about our plum jam on the sign, and check what it says.",
        [
            Step(
                "The user wants 2 new lines written on the sign, and then to see it. Given: a subject, plum jam. I "
                "make up the text myself: 2 short lines, so each ends in one line break. Does a tool do that? Yes, "
                "one tool writes it, and then another reads it.",
                [
                    ("set_sign", {"text": "Plum jam is back.\nCome in and taste it.\n"}, "Set."),
                    ("read_sign", {}, "Plum jam is back.\nCome in and taste it."),
                ],
            )
        ],
        "It is set, and I have read it. Is a call left to make? No.",
        "The sign says:\nPlum jam is back.\nCome in and taste it.",
    ),
    Example(
        [
            "open_minutes(month: string): Return the club's minutes.",
            "scan_result(): Search earlier results that are marked Trimmed or Cleared.\n  optional pattern: string.",
        ],
        "Get May's minutes.",
        [
            Step(
                "The user wants May's minutes. Given: a month. Does a tool do that? Yes, open_minutes, which takes a "
                "month.",
                [("open_minutes", {"month": "May"}, "M-1 agreed\n[Trimmed. For the rest, call scan_result.]")],
            )
        ],
        "I have the minutes. Is a call left to make? No.",
        "I have them.",
    ),
    Example(
        [],
        "What became of motion M-37?",
        [
            Step(
                "Some results are shown only in part. scan_result searches earlier results, so I give it M-37.",
                [("scan_result", {"pattern": "M-37"}, "M-36 agreed\nM-37 put off")],
            )
        ],
        "The result shows that M-37 was put off. Is a call left to make? No.",
        "It was put off.",
        searches_with="scan_result",
    ),
    Example(
        [
            "search_members(query: string): Look up a gym member by name.",
            "open_locker(locker: integer): Open a locker.\n  optional alarm: boolean. (default: false)",
            "locker_details(locker: integer): Describe a locker.",
        ],
        "Open the lockers of Yusuf Kaya and Quentin.",
        [
            Step(
                "The user wants the lockers of Yusuf Kaya and Quentin opened. Given: 2 names. Does a tool do that? "
                "Yes, open_locker, but it takes a locker number, not a name. So first search_members, to find the "
                "numbers.",
                [
                    ("search_members", {"query": "Yusuf"}, "Yusuf Demir, locker 8\nYusuf Kaya, locker 71"),
                    ("search_members", {"query": "Quentin"}, "[]"),
                ],
            ),
            Step(
                "The results show two Yusufs. The user said Kaya, who has locker 71. There is no Quentin. Is a call "
                "left to make? Yes, open_locker for 71.",
                [("open_locker", {"locker": 71}, "Open.")],
            ),
        ],
        "One is open. Quentin was not found, so I tell the user. Is a call left to make? No.",
        "I opened Yusuf Kaya's locker, 71. I could not find a member called Quentin.",
    ),
    Example(
        [],
        "Of 12 and 30, open the one that has been shut for less time.",
        [
            Step(
                "The user wants one of 2 lockers opened. Given: 2 locker numbers and a comparison. Does a tool do "
                "that? Yes, open_locker, but I must compare them. Which tool tells how long a locker has been shut? "
                "locker_details. So first that, for each.",
                [
                    ("locker_details", {"locker": 12}, "size 3, shut for 14 days"),
                    ("locker_details", {"locker": 30}, "size 5, shut for 6 days"),
                ],
            ),
            Step(
                "The results show 14 days for locker 12, and 6 days for locker 30. Which is less, 14 or 6? 6, so "
                "locker 30. Is a call left to make? Yes, open_locker for 30.",
                [("open_locker", {"locker": 30}, "Open.")],
            ),
        ],
        "It is open. Is a call left to make? No.",
        "I opened 30, which was shut for 6 days.",
    ),
    Example(
        [],
        "Open 400.",
        [
            Step(
                "The user wants locker 400 opened. Given: a locker number. Does a tool do that? Yes, open_locker.",
                [("open_locker", {"locker": 400}, "There is no such locker.")],
                failed=True,
            )
        ],
        "It failed: 400 is not the right number. Which other tool looks up a number? search_members, but the user said "
        "nothing else about this locker. So I tell the user.",
        "I could not find locker 400.",
    ),
    Example(
        [],
        "Odile's keys are stuck in her locker, 95 I think.",
        [
            Step(
                "The user has a problem: locker 95 is shut, and opening it would help. Given: a locker number. Does a "
                "tool do that? Yes, open_locker, which takes a locker number.",
                [("open_locker", {"locker": 95}, "There is no such locker.")],
                failed=True,
            ),
            Step(
                "It failed: 95 is not the right number. Which other tool looks up a number? search_members.",
                [("search_members", {"query": "Odile"}, "Odile Roux, locker 59")],
            ),
            Step(
                "The result shows that Odile has locker 59. Is a call left to make? Yes, open_locker again.",
                [("open_locker", {"locker": 59}, "Open.")],
            ),
        ],
        "It is open. Is a call left to make? No.",
        "Odile's locker is 59, and it is open.",
    ),
    Example(
        [],
        "Which muscle do squats work most?",
        [],
        "The user asks for a fact about exercise. That is general knowledge, so I need no tool.",
        "The quadriceps.",
    ),
]
