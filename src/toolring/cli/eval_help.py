"""The end of `toolring eval --help`, which is the manual of the file of cases."""

# click does not rewrap a paragraph that begins with \b.
EPILOG = """\b
The top of the file:
  cases         The list of cases.
  tools         Each is a built-in tool's name, `builtin` for all but the
                network tools, a .py file relative to this one, or
                {name, description, parameters, writes} with JSON Schema.
                With no tools, --tools or --mcp, it is `builtin`.
  writes        More tools whose calls count as changes.
  system        A system prompt.
  agent         {system, output, max_steps} for runs on -m models, with
                output as JSON Schema.
  history       Earlier turns.
  files         Each run's virtual files, by path: text or {base64: ...}.
  results       Canned results, by tool.
  approvals     Canned decisions, by tool.
  descriptions  Named sets of wordings. Each is run and scored apart.

\b
A case:
  prompt        What the user says. Every run is a new session.
  attachments   A list of {image: BASE64} and {document: BASE64, name}. A
                result or a message of the history may have them too.
  name          For the report and for -k.
  calls         Calls that must be made, each as TOOL or
                TOOL: {ARGUMENT: VALUE}. Other arguments may be anything,
                and one that the model leaves out counts as its default.
                `none` allows no call at all.
  ordered       true if those calls must come in that order.
  never         Tools that must not be called.
  answer        Text that the answer must contain, a matcher, or a list.
  output        What a typed answer must be, as a value or a matcher.
  files_after   Each path with its whole content, a matcher, or null for
                no such file. All other files must be unchanged.
  tools         Offer only these of the file's tools.

A case may also have its own system, agent, history, files, results and approvals. It needs at least one of calls,
never, answer, output and files_after.

Further calls that only read are allowed, and so is a failed call that the model puts right. A run fails if it stops
early, makes a change that neither calls nor files_after asks for, or repeats a change that calls lists once. A change
is a successful call to a tool that writes or needs approval, or to an MCP tool that is not marked read-only.

\b
Matchers:
  {is: X}           Equals X.
  {contains: X}     Has X in it. 42 is not in 142 or 42.5, but 16.09 is in
                    16.0934, and 1000 in 1,000.
  {matches: REGEX}  Has a match. Use it for whole words.
  {any_of: [...]}, {all_of: [...]}, {not: ...}

Text is compared without regard to case or to space at its ends. Values mean what you typed: no, on, 007 and 2026-01-05
are text, though no and on also match a boolean. 1.10 matches the number 1.1, but not the text 1.1. A list matches item
by item, and an object by the members that you name. Quote text that holds ": " or " #". A file may have 100 MB, a
million values and 64 levels.

\b
results:
  cancel_order: Cancelled.
  get_order:  # The first rule that fits. With none, the error "Not found."
    - {when: {order_id: A-17}, result: {status: packing}}
    - error: No such order.
  job_status:  # After its use, `once` gives way to a later rule that fits.
    - {result: running, once: true}
    - result: finished
  export: [{when: {month: May}, wait: true}]  # The run ends, and is graded.
approvals:
  refund:
    - {when: {cents: 900}, edit: {order_id: A-17, cents: 500}}
    - deny: Ask a manager.  # Or `approve: true`, or `wait: true`.
history:  # It is sent before the prompt, and neither runs nor is graded.
  - user: Where is A-17?
  - calls: [{name: get_order, arguments: {order_id: A-17}, result: packing}]
  - assistant: It is being packed.
descriptions:
  current: {}  # As the tools have them.
  exact:
    get_order: Get the status of one order. It changes nothing.
    get_order.order_id: A letter, a dash and digits, such as A-100.

Without --real, your Python and MCP tools and the network tools answer from results, or with "Done." Files are still
imported and servers started, to learn their tools. Other built-in tools run on virtual files, unless results names
them. A tool that only this file declares is always canned, and so is the result of a call that a real tool defers.

A denied call counts for calls, and an edited one is judged by the model's arguments. With --real, a rule can deny a
call, but approving one still needs --yes. In the history, each user message begins a turn, and a `note` is text within
one. A case may take a part of the file's history, as in `history: turns 1-3`.

With --agent, only that Agent's tools are offered, and all are canned without --real, child agents and file tools too.
Declare under tools any that it lacks at its first step. `system` is then an error, and `agent` is not used.

--from-session writes a case for each turn, with its calls, results, decisions and typed answer. A child agent counts as
one tool. Results are as after_tool left them, and that hook sees them again. File tools are canned too: for
files_after, take them out of results.

A run that the provider fails, or that waits with no rule, is an error. One that the budget or Ctrl-C prevents is
skipped. Neither counts in the rate. A model is given up after three errors in a row. The exit status is 1 after an
error or a rate under the threshold, and 3 if the budget ran out. Near the budget, requests go one at a time, so that
only the last reply can overshoot it.

\b
--json prints {ok, threshold, stop, scores, runs}:
  stop    done, max_cost or cancelled
  scores  [{model, descriptions, passed, failed, errors, skipped, rate,
          interval, steps, cost, mix_ups: [{expected, taken, times}]}]
  runs    [{case, model, descriptions, status, reasons, mix_ups, steps,
          cost, session}]"""
