from scripted import Call

REPLIES = {
    "Compare Paris and Atlantis": [
        [Call("get_weather", {"city": "Paris"}), Call("get_weather", {"city": "Atlantis"})],
        "Paris is wet. Atlantis is not covered.",
    ],
}
