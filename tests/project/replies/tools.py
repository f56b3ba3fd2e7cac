from scripted import Call

REPLIES = {
    "Book Oak": [Call("book", {"room": "Oak", "day": "2027-01-04"}), "Oak is booked for an hour."],
    "Refund $40": [Call("refundOrder", {"id": "A-17", "body": {"dollars": 40}})],
}
