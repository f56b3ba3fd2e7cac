"""Each API's protocol, with no I/O: our requests to bytes, and its bytes to our replies.

Each wire is a package, in which encode.py builds requests and reply.py reads replies. The modules here are what the
wires share. Hosts, keys and HTTP are in providers/.
"""
