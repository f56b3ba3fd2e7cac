from scripted import Call

REPLIES = {
    "Where is A-17?": [Call("get_order", {"order": "A-17"}), "It is being packed."],
    "Cancel B-99": [Call("cancel_order", {"order": "B-99"}), "It is cancelled."],
}
