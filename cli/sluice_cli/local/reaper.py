"""Leads the emulator's process group, and stops the group when it is no longer needed.

That is when the process that started it has ended or, for a kept emulator, when the marker file is
removed. No saved process id is ever signalled, as it could belong to another program by then.
"""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

KEEP = b"keep"
MARKER = "running"


def main(folder: Path) -> None:
    if sys.stdin.buffer.read() == KEEP:
        while (folder / MARKER).exists():
            time.sleep(0.2)
    # The group is stopped before its files are deleted, since deleting can take long and the
    # emulator keeps writing. A child does both from outside the group, while this process stays
    # alive so that the group's id cannot be reused.
    group = os.getpid()
    if os.fork():
        os.wait()
        return
    os.setpgid(0, 0)
    os.killpg(group, signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
