from scripted import Call

REPLIES = {
    "umbrella in Paris": [Call("get_weather", {"city": "Paris"}), "Yes, take one."],
    "umbrella in Oslo": [Call("get_weather", {"city": "Oslo"}), "Yes, take one."],
    "charged twice": [{"team": "billing", "urgent": False}],
    "site is down": [{"team": "technical", "urgent": True}],
    "invoice again": [{"team": "billing", "urgent": False}],
}
