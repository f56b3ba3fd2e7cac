from scripted import Call

REPLIES = {
    "Refund $400": [Call("refund", {"dollars": 400}), "I refunded $40, as approved."],
    "Refund $30": [Call("refund", {"dollars": 30}), "I refunded $30."],
    "Export March": [Call("export_report", {"month": "March"}), "The report has 412 rows."],
    "Book me a table": [Call("ask_user", {"question": "For how many?"}), "A table for two, then."],
}
