"""Guided mode, which helps small models to call tools by constraining the form of their replies.

Nothing here reads the request's words or has a rule for a user's tool. Limits and patterns are left to validation, so
that a value is never silently bent to fit. The bill counts the worked examples as a part of the tool list.
"""
