"""toolring with caching alone: every result is sent whole, and stays. It stands for any loop that only caches."""

from . import ours


def start(job, tools, max_steps):
    return ours.start(job, tools, max_steps, clearing=False, max_result_chars=10**7)
