"""Call tools through the real loop, with a model that asks for what the test says."""

import itertools

import pytest

from toolring import Agent, Call, Session
from toolring.entries.changes import Change
from toolring.messages import Prompt, Reply, Text
from toolring.toolbox import file_tools, reckoning_tools


class Driver:
    name = "test:driver"

    def __init__(self, tools, window=None, secrets=()):
        self.window, self.secrets = window, secrets
        self.session, self.agent = Session(), Agent(self, tools=tools)
        self.previews = []
        self._ids = itertools.count()

    async def ask(self, request, emit):
        # A request with no tools asks for a summary.
        is_new_turn = request.tools and isinstance(request.messages[-1], Prompt)
        return Reply(self._calls if is_new_turn else (Text("Done."),))

    async def _approve(self, asked):
        self.previews.append(asked.preview)
        return True

    def together(self, *calls):
        """The results of one reply's calls."""
        self._calls = tuple(Call(f"c{next(self._ids)}", name, arguments) for name, arguments in calls)
        self.agent.run("Go.", session=self.session, approver=self._approve)
        return [self.session._journal.conversation.calls.results[call.id] for call in self._calls]

    def ok(self, name, /, **arguments):
        (result,) = self.together((name, arguments))
        assert not result.is_error, result.text
        return result.text

    def error(self, name, /, **arguments):
        (result,) = self.together((name, arguments))
        assert result.is_error, result.text
        return result.text

    @property
    def changes(self):
        return [entry for entry in self.session._journal.entries if isinstance(entry, Change)]


class Files(Driver):
    """The offline tools, on a real folder or, with None, on virtual files."""

    def __init__(self, folder, window=None):
        super().__init__([*file_tools(folder), *reckoning_tools(folder)], window)
        self.folder = folder

    def put(self, path, data):
        if self.folder:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(data)
        else:
            self.session._journal.conversation.files[path] = data

    @property
    def held(self):
        if not self.folder:
            return self.session.files
        return {str(p.relative_to(self.folder)): p.read_bytes() for p in self.folder.rglob("*") if p.is_file()}


@pytest.fixture(params=["virtual", "real"], name="files")
def both_workspaces(request, tmp_path):
    (tmp_path / "ws").mkdir()
    return Files(tmp_path / "ws" if request.param == "real" else None)


def snapshot(folder):
    """Each path's mode, and its bytes or target."""

    def held(path):
        return str(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else None

    return {str(path.relative_to(folder)): (path.lstat().st_mode, held(path)) for path in folder.rglob("*")}
