import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = signal.SIGTERM, signal.SIGINT


@contextmanager
def stopping(stop: threading.Event) -> Iterator[threading.Event]:
    """The first SIGTERM or SIGINT sets the event. A second one goes to the previous handler."""
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in _STOPS if in_main}

    def restore() -> None:
        for number, handler in before.items():
            # None stands for a handler that was not set from Python, and cannot be set again.
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def ask_to_stop(*_: object) -> None:
        restore()
        # Setting the event here could deadlock, as the interrupted code may hold its lock.
        threading.Thread(target=stop.set).start()

    for number in before:
        signal.signal(number, ask_to_stop)
    try:
        yield stop
    finally:
        restore()
