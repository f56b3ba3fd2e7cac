"""Drive the file tools through the public surface alone."""

import json

from toolring import Agent, Session
from toolring.testing import ScriptedModel
from toolring.toolbox import file_tools


class Turns:
    """A session whose model asks for what the test says. With no folder, the files are virtual."""

    def __init__(self, folder=None, session=None):
        self.folder, self.session = folder, session or Session()
        self.tools = file_tools(folder)

    def ask(self, *calls):
        """Begin a turn with one reply, and return how it stopped."""
        return self._run("Go.", [list(calls), "Done."])

    def approve(self):
        """Say yes to all that waits, and go on."""
        for waiting in self.session.pending:
            self.session.approve(waiting.id)
        return self._run(None, ["Done."])

    def do(self, *calls):
        """A whole turn. Returns its last result."""
        stop = self.ask(*calls)
        while stop == "approval":
            stop = self.approve()
        return self.model.requests[-1].results[-1]

    def _run(self, prompt, script):
        self.model = ScriptedModel(script)
        return Agent(self.model, tools=self.tools).run(prompt, session=self.session).stop

    @property
    def previews(self):
        entries = map(json.loads, self.session.export("journal").splitlines())
        return [entry["preview"] for entry in entries if entry["kind"] == "ApprovalAsked"]

    @property
    def held(self):
        if not self.folder:
            return self.session.files
        return {p.relative_to(self.folder).as_posix(): p.read_bytes() for p in self.folder.rglob("*") if p.is_file()}


def on_disk(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
