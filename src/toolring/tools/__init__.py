"""Tools: reading them from functions, checking their arguments, and running their calls.

`tool` defines `Tool`, and `context` what a running tool may ask for. Every call runs through `executor`, which
validates it with `arguments`, gets its approval, and turns what it returns into a result.
"""
