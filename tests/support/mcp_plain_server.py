"""An MCP server on stdio with the handshake of 2025 and no SDK, so that it starts fast and can break the rules.

Its arguments are faults. Each start appends its pid, and its child's, to the file $PIDS.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

FAULTS = sys.argv[1:]
OBJECT = {"type": "object"}
READS = {"readOnlyHint": True}
TOOLS = [
    {"name": "echo", "description": "Say it back.", "inputSchema": OBJECT, "annotations": READS},
    *({"name": name, "inputSchema": OBJECT} for name in ("raw", "pid", "env", "die", "hang", "nap", "grow", "refuse")),
]
BROKEN = [
    {"name": "no_schema"},
    {"name": "untyped", "inputSchema": {"properties": {"x": {"type": "str", "pattern": r"^\p{L}+$"}}}},
    {"name": "array", "inputSchema": {"type": "array"}},
    {"name": "invalid", "inputSchema": {"type": "object", "properties": {"x": 5}}},
    {"inputSchema": OBJECT},
    None,
]


def send(**message):
    noise = b'starting\n\xff\xfe\n{"id": 2, "level": "info"}\n\n50% ' if "garbage" in FAULTS else b""
    os.write(1, noise + json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def text(value):
    return {"content": [{"type": "text", "text": str(value)}]}


def listing(cursor):
    if "endless" in FAULTS:
        return {"tools": [{"name": f"t{cursor}", "inputSchema": OBJECT}], "nextCursor": str(cursor + 1)}
    if "pages" in FAULTS:  # The last page leads back to the second.
        return {"tools": [TOOLS[cursor]], "nextCursor": str((cursor + 1) % len(TOOLS) or 1)}
    return {"tools": BROKEN + TOOLS if "broken" in FAULTS else TOOLS}


def call(id, name, arguments, token):
    if "flood" in FAULTS:
        sys.stderr.write("noise\n" * 1_000_000)
    if name == "die":
        print("fatal: bad token", os.environ.get("API_TOKEN"), file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        Path(os.environ["PIDS"]).with_name("hanging").touch()
        time.sleep(600)
    if name == "nap":
        return threading.Timer(arguments["seconds"], send, kwargs={"id": id, "result": text("awake")}).start()
    if name == "refuse":
        return send(id=id, error={"code": -32602, "message": "No such city"})
    if name == "grow":
        TOOLS.append({"name": "new", "inputSchema": OBJECT})
        send(method="notifications/tools/list_changed")
    send(method="notifications/progress", params={"progressToken": token, "progress": 1, "total": 2, "message": "half"})
    answers = {"pid": os.getpid(), "env": os.environ.get(arguments.get("name", ""))}
    return send(id=id, result=arguments["result"] if name == "raw" else text(answers.get(name, json.dumps(arguments))))


def main():
    if "stubborn" in FAULTS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    children = [subprocess.Popen(["sleep", "600"]).pid] if "parent" in FAULTS else []
    with Path(os.environ["PIDS"]).open("a") as file:
        print(os.getpid(), *children, file=file)
    if "deaf" in FAULTS:
        time.sleep(600)
    if "crash" in FAULTS and not Path(os.environ["PIDS"]).with_name("mended").exists():
        sys.exit(f"\x1b[31mcannot log in with {os.environ.get('API_TOKEN')}")
    for line in sys.stdin:
        request = json.loads(line)
        id, method, params = request.get("id"), request.get("method"), request.get("params", {})
        if method == "initialize":
            about = {"name": "plain", "version": "1"}
            send(id=id, result={"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about})
        elif method == "tools/list":
            send(id=id, result=listing(int(params.get("cursor", 0))))
        elif method == "tools/call":
            call(id, params["name"], params["arguments"], params["_meta"]["progressToken"])
        elif id is not None and "brittle" in FAULTS:
            sys.exit(f"unknown method {method}")
        elif id is not None:
            send(id=id, error={"code": -32601, "message": "Method not found"})
    if "stubborn" in FAULTS:
        time.sleep(600)


main()
