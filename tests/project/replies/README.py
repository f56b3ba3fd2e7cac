from scripted import Call

REPLIES = {"umbrella in Paris": [Call("get_weather", {"city": "Paris"}), "Yes, take one."]}
