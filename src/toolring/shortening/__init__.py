"""When a tool result is not sent whole, and what is sent in its place.

`trimming` shortens a result that is too large before it is first sent, and `clearing` replaces old ones. `previews`
writes what stands in for them. The loop applies these rules, and the bill plays them to say what they would have saved.
"""
