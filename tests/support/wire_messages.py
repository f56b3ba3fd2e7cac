"""Short ways to write messages in the providers' own forms."""


def user(*content):
    return {"role": "user", "content": content[0] if isinstance(content[0], str) else list(content)}


def assistant(*content):
    return user(*content) | {"role": "assistant"}


def text(words):
    return {"type": "text", "text": words}


def use(call_id, **fields):
    return {"type": "tool_use", "id": call_id, "name": "weather", "input": {"city": "Paris"}, **fields}


def result(call_id, content="rain", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def calls(*ids, name="weather", arguments="{}"):
    made = [{"id": i, "type": "function", "function": {"name": name, "arguments": arguments}} for i in ids]
    return {"role": "assistant", "content": None, "tool_calls": made}


def tool(call_id, content="rain", **fields):
    return {"role": "tool", "tool_call_id": call_id, "content": content, **fields}


def item(call_id, **fields):
    return {"type": "function_call", "call_id": call_id, "name": "weather", "arguments": "{}", **fields}


def output(call_id, words="rain"):
    return {"type": "function_call_output", "call_id": call_id, "output": words}


ASK = user("Weather?")
SYSTEM = {"role": "system", "content": "Be brief."}
