from scripted import Call

REPLIES = {
    "17.5% of 240": [
        Call("calculator", {"expression": "17.5% of 240"}),
        Call("write_file", {"path": "answer.txt", "content": "42\n"}),
        "It is 42.",
    ],
    "Change the port": [
        Call("edit_file", {"path": "app.ini", "old_text": "80", "new_text": "8080"}),
        "The port is now 8080.",
    ],
}
