from scripted import Call

REPLIES = {"What is new": [Call("fetch_url", {"url": "https://docs.python.org/3/whatsnew/"})]}
