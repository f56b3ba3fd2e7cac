"""Conversations as documents.

`export` writes a session in other forms.

Another program's conversation is decoded by one of `forms`. `reader` finds which, for a saved one. `pairing` matches
its calls with their results, and `steps` makes a journal's messages of them. check/ repairs it, `loading` and
`history` begin a session with it, `saved` bills it, and `watch` stores it through `recording`. programs/ has the
forms that no API takes, such as logs. `folder` reads many files as sessions, and `folder_bill` adds them up.
"""
