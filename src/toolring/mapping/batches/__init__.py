"""A map's requests, sent in batches. Each job runs the ordinary loop, and waits inside its request for the answer.

So a job keeps its claim, its retries and its fallback model between rounds, and its conversation stays in memory.

courier.py is what a job's loop sees, and seats.py knows when every job waits. rounds.py then sends the requests, and
tracking.py follows each batch to its end. recovery.py collects what an earlier call left under way.

Each request is journalled in its own job: `Batched` before its batch is sent, `BatchSent` after that, and
`BatchSettled` together with its cost.
"""
