from scripted import Call

REPLIES = {
    "umbrellas left": [Call("stock", {"item": "umbrella"}), lambda sent: f"There are {sent.results[0].text} left."],
}
