"""The ends of the commands' `--help`. docs/generate.py reads the two tables as well."""

from .._util.keys import KEY_VARIABLES

EXIT_STATUSES = {
    "0": "Done",
    "1": "An error, or findings",
    "2": "Bad usage",
    "3": "Stopped early: the session can go on",
    "130": "Interrupted",
}
VARIABLES = {
    "TOOLRING_MODEL": "The model when there is no -m",
    "TOOLRING_HOME": "Where sessions go [user data folder]",
    "TOOLRING_CACHE": "Where models go [user cache folder]",
    "TOOLRING_MCP_TOKEN": "The token of `toolring mcp --port`",
    "BRAVE_API_KEY, SEARXNG_URL": "The service behind web_search",
    "OTEL_*": "Tracing",
    "NO_COLOR": "Plain output",
}


def _table(title: str, rows: dict[str, str]) -> str:
    width = max(map(len, rows))
    # click does not rewrap a paragraph that begins with \b.
    return "\n".join(["\b", f"{title}:", *(f"  {name:<{width}}  {meaning}" for name, meaning in rows.items())])


MAIN = f"""Answers go to standard output. The live transcript, whatever tools print, and an error's one line go to
standard error. With --json, standard output also gets {{"error": "..."}}, except after an unknown or incomplete flag
and with `check --fix`. Control characters are shown as escapes; --json gives the exact text.

{_table("Exit status", EXIT_STATUSES)}

{_table("Environment", VARIABLES)}

A .env file in the working folder gives these keys and nothing else, and the environment wins over it:
{", ".join(KEY_VARIABLES)}."""

TURNS = """Without -m, the model is the session's, else TOOLRING_MODEL, else that of a provider whose key is set, else
the embedded one. After a prompt, a note tells it today's date and the name of the --dir folder, if they are new to it.

A session remembers the flags that make its agent, but no key, password, --yes or --tool-choice, and no --mcp or --set
that looks like a secret. It forgets --base-url, --price and --set when the model changes. --set KEY=null unsets one.

--tools takes a file's @tool functions and Tool objects or, if it has none, its public functions. They replace built-in
tools of the same name. With --dir, writes and network calls need approval.

--max-steps and --max-cost count a whole turn, across its approvals and however many commands answer them. Going on
after a stop at either begins a new count of both. A flag given during a turn changes the limit and keeps the count;
without the flag, the turn keeps the limit that it began with.

In a terminal, you are asked about each call that needs approval. "Always" lasts until the command ends, and Ctrl-C or
Ctrl-D leaves the call waiting. Neither "always" nor --yes covers the repeat of a call whose outcome is unknown, until a
later command finds it waiting. You are also asked for the result of a tool that has no function."""

RUN = f"""{TURNS}

A run whose calls wait prints them, and ends with status 3. Answer with --approve, --edit, --deny or --answer, each of
which can be repeated. A call whose result comes after the model has gone on leaves the status 0, and stays pending.

In --json, each pending call has id, name, arguments, kind, preview and note. If an MCP server was down, failed_servers
says why. With --temporal, the workers go by their own flags, and by your limits too."""

CHAT = f"""{TURNS}

Type /help for the commands. A line typed during a turn steers it, and never answers an approval; on Windows it waits
until the turn ends. A chat that reads from a pipe takes a prompt or a command a line, and exits with the status of its
last turn."""
