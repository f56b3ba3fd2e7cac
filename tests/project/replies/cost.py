from scripted import Call

REPLIES = {"Paris report": [Call("fetch_report", {"name": "Paris"}), "Sales were flat."]}
