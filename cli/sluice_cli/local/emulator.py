"""Runs ministack, an AWS emulator, on a free loopback port, with the programs that use it.

They all share one process group, so that one signal stops them all. The group's leader is a child
process, and it is waited for only after that signal. Until then the operating system cannot reuse
the group's id, so the signal cannot reach another program.
"""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Self, TypeVar

import boto3

from sluice.ports import SluiceError
from sluice_cli.local import reaper
from sluice_cli.local.sandbox import sealed, sealed_settings

T = TypeVar("T")

START_SECONDS = 60
COMMAND_SECONDS = 600


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(look: Callable[[], T | None], what: str, seconds: float) -> T:
    give_up_at = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > give_up_at:
            raise SluiceError(f"Waited {seconds:.0f} s for {what}.")
        time.sleep(0.2)
    return found


class Emulator:
    """Inside its `with` block, this process's own environment leads only to the emulator."""

    folder: Path
    endpoint: str
    session: boto3.Session

    def __init__(self) -> None:
        self._leader: subprocess.Popen[bytes] | None = None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._is_kept = False

    def __enter__(self) -> Self:
        if not (find_spec("ministack") and find_spec("samcli")):
            raise SluiceError("The local stack needs the extra `local`. Install sluice-aws[local].")
        with ExitStack() as undo:
            self.folder = Path(tempfile.mkdtemp(prefix="sluice-"))
            undo.callback(self._stop)
            undo.callback(_set_environment, dict(os.environ))
            self._start_group()
            self._start(free_port())
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    @property
    def marker(self) -> Path:
        return self.folder / reaper.MARKER

    def keep_running(self) -> None:
        """Lets the emulator outlive this process, until its marker file is removed."""
        assert self._leader
        assert self._leader.stdin
        with self._leader.stdin as pipe:
            pipe.write(reaper.KEEP)
        self._is_kept = True

    def spawn(
        self, module: str, *arguments: str, environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        if not self._leader:
            raise SluiceError("The emulator is not running.")
        with self._log(module).open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *arguments],
                cwd=self.folder,
                env={**(environment or os.environ), "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._leader.pid,
            )
        self._processes.append(process)
        return process

    def run(self, module: str, *arguments: str, environment: Mapping[str, str]) -> None:
        process = self.spawn(module, *arguments, environment=environment)
        wait_until(lambda: process.poll() is not None, module, COMMAND_SECONDS)
        if process.returncode:
            raise self._failure(module)

    def wait_for_output(self, process: subprocess.Popen[bytes], module: str, pattern: str) -> str:
        """Returns the first match in what a spawned program prints."""

        def look() -> re.Match[str] | None:
            if process.poll() is not None:
                raise self._failure(module)
            return re.search(pattern, self._log(module).read_text(errors="replace"))

        return wait_until(look, module, START_SECONDS)[0]

    def _start_group(self) -> None:
        self.marker.touch()
        self._leader = subprocess.Popen(
            [sys.executable, "-I", reaper.__file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,  # A new group, with the child's id.
        )

    def _start(self, port: int) -> None:
        self.endpoint = f"http://127.0.0.1:{port}"
        _set_environment(sealed(os.environ, self.endpoint))
        os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        self.session = boto3.Session()
        # ministack reads many settings from its environment, and passes all of it to the functions.
        inherited = {"PATH", "HOME", "LANG", "LD_LIBRARY_PATH"}
        server = self.spawn(
            "ministack",
            environment={
                **{name: os.environ[name] for name in inherited & os.environ.keys()},
                **sealed_settings(self.endpoint),
                "AUTH": "true",
                "BIND_HOST": "127.0.0.1",
                "GATEWAY_PORT": str(port),
                "SFTP_ENABLED": "0",
                "IOT_MTLS_ENABLED": "0",
            },
        )

        def is_up() -> bool:
            if server.poll() is not None:
                raise self._failure("ministack")
            return is_listening(port)

        wait_until(is_up, "the emulator to start", START_SECONDS)

    def _stop(self) -> None:
        if self._is_kept:
            return
        leader, self._leader = self._leader, None
        if leader:
            # macOS refuses the signal if every process of the group has already ended.
            with leader, suppress(ProcessLookupError, PermissionError):
                os.killpg(leader.pid, signal.SIGKILL)  # The emulator has nothing to save.
        for process in self._processes:
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _log(self, module: str) -> Path:
        return self.folder / f"{module}.log"

    def _failure(self, module: str) -> SluiceError:
        return SluiceError(
            f"{module} failed: {self._log(module).read_text(errors='replace')[-1500:]}"
        )


def _set_environment(environment: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
