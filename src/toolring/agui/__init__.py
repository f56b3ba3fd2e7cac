"""AG-UI for any async web framework: a request in, its server-sent events out.

docs/service.md is the guide. It is tested with @ag-ui/client 1.0.5. A client gets these events:

    MESSAGES_SNAPSHOT: The whole conversation, even after compaction, without notes or undone turns. An image is the
        word "(attachment)". One also comes when a call is edited, or when a retry or a crash voids text.
    TEXT_MESSAGE_*, REASONING_*: The model's text and thinking. Text from `Session.send` has the role "user".
    TOOL_CALL_*: Each call, and its result up to 20,000 characters. A failed call's result is a fixed sentence, with
        `isError` in its `metadata`.
    SUBAGENT_*: The start and end of a child agent, whose steps have its `subagentRunId`.
    RUN_FINISHED: The outcome is "success", "cancelled" or "interrupt". A call that waits for a webhook is a success.
    RUN_ERROR: A fixed sentence and a `code`: failed, login_required, unfinished (the process died or was shut down),
        max_steps, max_cost, stuck, cut_off, empty, refused or side_effects. The cause goes to the logger "toolring".

A silent stream gets a comment every 15 seconds, for proxies. A request may have 20 MB. Its images must be data, since
no URL is fetched. A message's id that comes again with other content, other than as an edit, is a ConfigError.

An approval's interrupt has the reason "tool_call", and the call's `name`, `arguments` and `preview` in its `metadata`.
The status "cancelled" refuses it, or leaves a question unanswered. A new prompt must come with all the answers.

A call of the browser's own tool ends the run with "success", and is listed in `pendingToolCallIds`. A `tool` message in
the next request is its result, or its failure if it has `error`. There may be 128 such tools, of 500,000 characters in
all. The browser must check `pattern` and `$ref` itself, since those could be slow to check here.

An edit reaches 200 turns back, and with unchanged content it regenerates. It may have a new id, unless it is of the
first message, if the user message before it keeps its `metadata`. An upload counts as a side effect. Questions,
built-in tools, and `idempotent` tools with neither `writes` nor `approval` do not.
"""

from .service import HEADERS, follow, respond

__all__ = ["HEADERS", "follow", "respond"]
