"""At least one entry of every kind, with awkward values. They make no conversation."""

import json

from toolring import Call, Document, Image, ToolResult, Usage, entries
from toolring._util.jsontext import MAX_DEPTH
from toolring.entries import changes
from toolring.messages import Note, Price, Prompt, Reply, Terms, Text, Thinking, ToolsChanged, ToolSpec

ODD = "é 漢 🙂 \0 \r\n \u2028 lone \udce9"
BYTES = bytes(range(256))
DEEP = json.loads('{"a":' * MAX_DEPTH + "1" + "}" * MAX_DEPTH)
CALL = Call("c1", "pay", {"big": 10**400, "tiny": 5e-324, "one": [1, 1.0, True, "1"], ODD: None, "kind": "Note"})
RESULT = ToolResult("c1", "pay", (Text(ODD), Image(BYTES, "image/png")), True, True, 1.5)
SAMPLES = [
    entries.RequestSeen("system", "system, character 3", True),
    entries.Redone(),
    entries.CallRefused("c1"),
    entries.ServerFailed("tracker", ODD),
    entries.Cleared({"c1": "A stub."}),
    entries.TurnLimits(4, 0.25),
    entries.Steered(Prompt((Text("Be brief."),)), "1@2.5"),
    entries.ChildEntry("c1", entries.Stopped("done"), 2),
    entries.Setup(ODD, (ToolSpec("pay", ODD, {"type": "object", "properties": {}}),)),
    entries.Cut(ODD),
    entries.ToolLoaded(ODD),
    ToolsChanged((ToolSpec("pay", ODD, {}),), (ODD,)),
    entries.Compacted({"c1": ODD}, ODD, 3, (0, 2)),
    entries.Spent("summary", "m", Usage(1, 2), None, "c1"),
    Prompt((Text(ODD), Image(BYTES, "image/gif"), Text(""))),
    Prompt((Document(b"%PDF-1.7", "application/pdf", "a.pdf"),), "p1"),
    Note(ODD),
    Reply((Thinking(ODD), Text("x"), CALL, Call("c2", "deep", DEEP, ODD)), "paused", Usage(2**70, 1), "m", "s", DEEP),
    Reply(()),
    Reply((), terms=Terms("priority", "us", (("web_search", 2),), is_assumed=True)),
    Reply((), terms=Terms(served_by="second", other_models=(("advisor", Usage(9, 1)),))),
    Reply((), miss_reason="tools_changed"),
    entries.Spent("cancelled", "m", Usage(1, 2), is_partial=True),
    entries.Batched("toolring_1f-0", 2, "msgbatch_1", "https://example.com", "m", Price(1.0, 2.0), "9c"),
    entries.BatchSent("toolring_1f-0", "msgbatch_2"),
    entries.BatchSettled("toolring_1f-0"),
    entries.Interrupted(during_request=True),
    entries.ApprovalAsked(CALL, ODD, True),
    entries.Decided("c1", False, ODD),
    entries.CallStarted(CALL, "f", True),
    entries.CallDeferred(CALL, ODD, True, 1.5),
    entries.Answered("c1", RESULT.parts, True, 2.5, True),
    entries.LateResult(RESULT, ODD),
    entries.CallRevised(CALL, RESULT),
    entries.Accepted("Done."),
    RESULT,
    entries.StepClosed({"c1": ODD}),
    changes.FileChanged(ODD, BYTES),
    changes.FileChanged("empty", b""),
    changes.FileChanged("gone", None),
    changes.DiskChanged(ODD, ODD, "file:0", None, 3, BYTES, 0o640, "draft"),
    changes.DiskMoved(ODD, "a", ODD, "link:0"),
    entries.Stopped("max_steps"),
    entries.Submitted(ODD, "w", Prompt((Text(ODD), Image(BYTES, "image/gif")))),
    entries.Failed("ProviderError", ODD, 401, "tracker"),
    entries.Remembered({"folder": ODD, "tools": []}),
    entries.Labelled({"user": "ann", "équipe": "漢 = 🙂"}),
    entries.Wiped(),
    entries.ByHand("uploaded a.txt"),
    entries.Undone(),
    entries.Forked("parent"),
]
