"""Opening the system's browser."""

import threading
import webbrowser
from concurrent.futures import Future


def open_in_browser(address: str) -> Future[bool]:
    """Gives whether there was a browser. Some block until they are closed, so the thread cannot hold up an exit."""
    opened = Future[bool]()
    opened.set_running_or_notify_cancel()
    threading.Thread(target=lambda: opened.set_result(webbrowser.open(address) is not False), daemon=True).start()
    return opened
