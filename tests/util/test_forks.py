"""A forked process inherits no held lock, and has threads of its own."""

import os

import pytest
from forking import run

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")


def test_a_fork_waits_for_locks_in_whatever_order_they_are_nested():
    source = """
        from toolring._util.forks import fork_safe_lock
        signal.alarm(30)
        locks = fork_safe_lock(), fork_safe_lock()

        def work(outer, inner):
            with outer:
                begun.set()
                time.sleep(0.1)  # The fork begins meanwhile.
                with inner:
                    done.append(True)

        for order in (locks, locks[::-1]):
            begun, done = threading.Event(), []
            threading.Thread(target=work, args=order).start()
            begun.wait()
            in_child(lambda: print(*done, all(lock.acquire(blocking=False) for lock in locks), flush=True))
    """
    assert run(source) == ["True"] * 4


def test_a_grandchild_has_threads_and_stores_of_its_own(tmp_path):
    source = """
        from toolring import Session

        def write(generations):
            Session.open(store, "s").wipe()
            if generations:
                in_child(lambda: write(generations - 1))
                Session.open(store, "s").wipe()

        write(2)
        print(Session.open(store, "s").export("journal").count("Wiped"))
    """
    assert run(source, store=str(tmp_path / "s.db")) == ["5"]
