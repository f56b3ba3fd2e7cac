"""Conversations as documents.

`export` writes a session in other forms, and `loading` reads them back, with `history` for lists of messages.
`trimming` shortens long tool results for the model. check/ finds and repairs faults in any program's conversation.
"""
