"""Write and read a store directly, with no session in between."""

import asyncio
import sqlite3
from contextlib import closing

from toolring.messages import Prompt, Text


def add(store, session, position, *new):
    async def append():
        async with store.claim(session) as claim:
            await store.append(session, position, new, claim)

    asyncio.run(append())


def read(store, session, start=0):
    return asyncio.run(store.read(session, start))


def said(text):
    return Prompt((Text(text),))


def sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)
