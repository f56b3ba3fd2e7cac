from scripted import Call

WEATHER = Call("get_weather", {"city": "Paris"})
REPLIES = {
    "umbrella in Paris": [WEATHER, "Yes, take one."],
    "Advise me": [WEATHER, {"umbrella": True, "reason": "Light rain."}],
    "Good morning": ["Good morning."],
    "Greet the customer by name": ["Good morning, Ada."],
    "Plan my day": [Call("forecaster", {"task": "Will it rain in Paris?"}), "It will rain, so visit the Louvre."],
    "Will it rain": [WEATHER, "Yes, lightly."],
    "Hello.": ["Hello!"],
}
