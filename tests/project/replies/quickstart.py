from scripted import Call

REPLIES = {
    "I am in Paris": ["How can I help?"],
    "umbrella": [Call("get_weather", {"city": "Paris"}), "Yes, it is raining in Paris."],
}
