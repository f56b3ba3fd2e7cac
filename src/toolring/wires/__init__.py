"""Each API's protocol, with no I/O: our requests to bytes, and its bytes to our replies.

codec.py has the interface. Each wire is a package, with its codec in encode.py and its reader of replies in reply.py.
The other modules are what the wires share. Hosts, keys and HTTP are in providers/.
"""
