"""The rows, columns and cells that the page shows for a changed CSV or TSV file."""

import csv
import io
import random

import pytest

from toolring.web.tables import changed_table


def told(before, after, path="a.csv"):
    """What the page would say, in short. Spaces in the arguments stand for line breaks."""
    table = changed_table(path, before.replace(" ", "\n"), after.replace(" ", "\n"))
    if "unsure" in table:
        return table["unsure"]
    news = []
    for column in table["columns"]:
        was, now = (side and (side["name"] or side["number"]) for side in (column["before"], column["after"]))
        if not (was and now) or column["is_moved"] or (table["has_heading"] and was != now):
            news.append(f"column {was}>{now}")
    for row in table["rows"]:
        was, now = row["before"], row["after"]
        cells = zip(was["cells"], now["cells"], strict=True) if row["kind"] == "changed" else ()
        edits = [f"{old}>{new}" for old, new in cells if new not in (old, None)]
        news.append(" ".join([f"{(now or was)['number']} {row['kind']}", *edits]))
    return news


ROWS_UNCLEAR = "it is unclear which row became which"
CASES = {
    "a repeated first cell": ("5,Rent,900 5,Tea,3", "5,Rent,950", ["1 changed 900>950", "2 removed"]),
    "the same, in the other order": ("5,Tea,3 5,Rent,900", "5,Rent,950", ["1 removed", "1 changed 900>950"]),
    "equal rows": (
        "d,w,n 5,Tea,3 5,Tea,3 6,Bus,2",
        "d,w,n 5,Tea,4 5,Tea,4 6,Bus,2",
        ["2 changed 3>4", "3 changed 3>4"],
    ),
    "only an amount in common": ("w,n Tea,3 Rent,9", "w,n Rent,9 Bus,3", ["2 removed", "3 added"]),
    "only a day in common": ("d,w,n 2026-01-06,Tea,3", "d,w,n 2026-01-06,Bus,4", ["2 removed", "2 added"]),
    "only what all rows have": ("1,a,x,y,z 2,b,x,y,z", "1,a,x,y,z 3,c,x,y,z", ["2 removed", "2 added"]),
    "a key": ("w,n,m fig,3,9 nut,4,8", "w,n,m fig,4,12 nut,5,10", ["2 changed 3>4 9>12", "3 changed 4>5 8>10"]),
    "numbered anew": ("n,w,c 1,Ann,Oslo 2,Bo,Rome", "n,w,c 1,Bo,Rome", ["2 removed", "2 changed 2>1"]),
    "numbered anew, or renamed": ("n,w 1,Ann 2,Bo", "n,w 1,Bo", ROWS_UNCLEAR),
    "two candidates": ("5,Tea,3 5,Tea,4", "5,Tea,5", ROWS_UNCLEAR),
    "a moved row": ("a,b 1,x 2,y 3,z", "a,b 3,z 1,x 2,y", ["2 moved"]),
    "a first row of words removed": ("Ann,Oslo Bo,Rome Cy,Bern", "Bo,Rome Cy,Bern", ["1 removed"]),
    "a dropped column": ("a,b,c 1,x,p 2,y,q", "a,c 1,p 2,q", ["column b>None"]),
    "a dropped column with no name": ("1,x,p 2,y,q", "1,p 2,q", ["column 2>None"]),
    "a dropped column with a twin's name": ("a,a,c 1,x,p 2,y,q", "a,c x,p y,q", ["column a>None"]),
    "an added column": ("a,c 1,p 2,q", "a,b,c 1,x,p 2,,q", ["column None>b", "2 changed None>x"]),
    "a renamed column": ("a,b 1,x 2,y", "a,B 1,x 2,y", ["column b>B"]),
    "a moved column": ("a,b,c 1,x,p 2,y,q", "c,a,b p,1,x q,2,y", ["column c>c"]),
    "another column of the same values": (
        "a,b,paid 1,p,y 2,q,n",
        "a,b,late 1,p,n 2,q,y",
        ["column paid>None", "column None>late", "2 changed None>n", "3 changed None>y"],
    ),
    "semicolons and decimal commas": ("w;n Tea;3,5 Bus;2,5", "w;n Tea;3,75 Bus;2,5", ["2 changed 3,5>3,75"]),
    "either separator": ("Tea;3,5", "Tea;3,6", "its cells may be separated by ',' or by ';'"),
    "only the spelling": ("\ufeffa,b\r 1,x\r ", 'a;b 1;"x"', []),
    "a quoted line break": ('a,b 1,"x y" 2,z', 'a,b 1,"x y" 2,w', ["3 changed z>w"]),
    "a title and a blank line": ("Bills  w,n Tea,3 Bus,2", "Bills  w,n Tea,3 Bus,4", ["5 changed 2>4"]),
    "an open quote": ("a,b 1,x", 'a,b 1,"x', "row 2 cannot be read (unexpected end of data)"),
    "nothing in common": ("a,b 1,2", "c,d 3,4", "the two versions have no column in common"),
    "too wide": ("a,b", "a," * 1000, "it has more than 1,000 columns or 2,000,000 cells"),
}


@pytest.mark.parametrize(("before", "after", "expected"), CASES.values(), ids=CASES)
def test_what_is_shown(before, after, expected):
    assert told(before, after) == expected


def test_a_tsv_is_split_only_at_tabs():
    assert told("a,b,c\t1,5 d,e,f\t2,5", "a,b,c\t1,5 d,e,f\t2,75", "a.TSV") == ["2 changed 2,5>2,75"]


def test_a_long_table_with_every_row_edited_is_paired_and_counted():
    old = [f"{n % 7},item{n},{n}" for n in range(3000)]
    table = changed_table("a.csv", "\n".join(old), "\n".join(f"{row}.5" for row in old[1:]))
    assert (table["counts"], len(table["rows"]), table["left_out"]) == ({"removed": 1, "changed": 2999}, 500, 2500)


def applied(table, old):
    """Rebuild the new table from the old one and from what the page shows."""
    kept = [(at, column) for at, column in enumerate(table["columns"]) if column["after"]]
    gone = {row["before"]["number"] for row in table["rows"] if row["before"] and (row["is_moved"] or not row["after"])}
    shown = {row["before"]["number"]: row for row in table["rows"] if row["before"]}

    def cells(number, row):
        if table["has_heading"] and number == 1:
            return [column["after"]["name"] for _, column in kept]
        if number in shown:
            return [shown[number]["after"]["cells"][at] for at, _ in kept]
        return [row[column["before"]["number"] - 1] if column["before"] else "" for _, column in kept]

    rows = [cells(number, row) for number, row in enumerate(old, 1) if number not in gone]
    for row in table["rows"]:
        if row["after"] and (row["is_moved"] or not row["before"]):
            rows.insert(row["after"]["number"] - 1, [row["after"]["cells"][at] for at, _ in kept])
    return rows


def edited(rng, rows, cell, top):
    rows = [list(row) for row in rows]
    for name in range(rng.randint(1, 4)):
        row, column, width = rng.randrange(top, len(rows)), rng.randrange(len(rows[0])), len(rows[0])
        match rng.choice(["cell", "cell", "add", "remove", "move", "new column", "drop", "shift", "rename"]):
            case "cell":
                rows[row][column] = cell()
            case "add":
                rows.insert(row, [cell() for _ in range(width)])
            case "remove" if len(rows) > 3:
                del rows[row]
            case "move":
                rows.insert(rng.randrange(top, len(rows)), rows.pop(row))
            case "new column":
                for at, one in enumerate(rows):
                    one.insert(column, f"new {name}" if at < top else cell())
            case "drop" if width > 2:
                rows = [one[:column] + one[column + 1 :] for one in rows]
            case "shift":
                rows = [one[column:] + one[:column] for one in rows]
            case "rename" if top:
                rows[0][column] = f"renamed {name}"
    return rows


def saved(rng, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=rng.choice(["\n", "\r\n"])).writerows(rows)
    return rng.choice(["", "\ufeff"]) + text.getvalue()


def test_applying_what_is_shown_to_the_old_table_gives_the_new_one():
    rng, tables = random.Random(1), 0

    def cell():
        return rng.choice([str(rng.randrange(99)), f"w{rng.randrange(30)}", "Tea", "a, b", 'say "x"', "two\nlines"])

    for _ in range(400):
        width, top, separator = rng.randint(2, 5), rng.randint(0, 1), rng.choice(",;\t")
        old = [[f"name {at}" for at in range(width)]] * top
        old += [[cell() for _ in range(width)] for _ in range(rng.randint(3, 12))]
        new = edited(rng, old, cell, top)
        path = "a.tsv" if separator == "\t" else "a.csv"
        table = changed_table(path, saved(rng, old, separator), saved(rng, new, separator))
        if "unsure" not in table:
            assert applied(table, old) == new, (old, new)
            tables += 1
    assert tables > 360
