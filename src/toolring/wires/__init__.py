"""Each API's protocol, with no I/O: our requests to bytes, and its bytes to our replies.

codec.py has the interface. Each wire is a package, with its codec in encode.py and its reader of replies in reply.py.
The other modules are what the wires share. Hosts, keys and HTTP are in providers/.

To add a wire:

1. Subclass `Codec`, with `tool_form`, `encode` and `reader`. Build the body with `encoded_tools` and the helpers in
   bodies.py, which encode each message once. If the host may refuse something that a request can do without, yield a
   `Workaround` from `corrections`, and obey it when `Request.workarounds` has it.
2. Subclass `Reader`. `feed` takes each event, or a whole response, and sets `usage` and, at the end, `finished`.
   `reply` makes its calls with `CallReader`, which repairs ids and arguments.
3. Keep the provider's own form of each reply in `Reply.native`, and send it back when `Reply.source` is yours.
   Otherwise build the message from the neutral parts.
"""
