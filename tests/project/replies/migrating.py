from scripted import Call

REPLIES = {
    "umbrella": [Call("get_weather", {"city": "Paris"}), "Yes, take one."],
    "How much tea": [Call("stock", {"item": "tea"}), "12"],
    "sell two": ["10"],
}
