"""Machines as network namespaces, each with one veth cable to a hub. None has a way to the real network.

The hub is a namespace too. Its ports lead to the test's own servers, wherever those listen.
"""

import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

HUB = "10.77.0.1"
_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
_LISTEN = (
    "import socket, sys; server = socket.create_server(('', int(sys.argv[1])));"
    "socket.send_fds(socket.socket(fileno=0), [b'.'], [server.fileno()])"
)


class Ports:
    """Ports in the network namespace of a process, which are served from outside it."""

    def __init__(self, stack, pid):
        self._stack, self._pid = stack, pid

    def forward(self, target, port=0):
        """A port that leads to `target`: a Unix socket's path, or a host and port."""

        def relay(near):
            with socket.socket(socket.AF_UNIX if isinstance(target, str) else socket.AF_INET) as far:
                far.connect(target)
                threading.Thread(target=_pump, args=(near, far), daemon=True).start()
                _pump(far, near)

        return self._serve(relay, port)

    def serve_git(self, folder):
        """A port where the repositories in `folder` are served, for pushes too."""
        daemon = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack", f"--base-path={folder}"]
        return self._serve(lambda peer: subprocess.run([*daemon, "--timeout=30"], stdin=peer, stdout=peer))

    def _serve(self, handle, port=0):
        # A socket stays in the namespace where it was made, whoever holds it.
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run([*_enter(self._pid), sys.executable, "-c", _LISTEN, str(port)], stdin=theirs, check=True)
            server = self._stack.enter_context(socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]))
        self._stack.callback(_hang_up, server)

        def answer(peer):
            with peer:
                handle(peer)

        def accept():
            with suppress(OSError):
                while True:
                    peer = server.accept()[0]
                    self._stack.callback(_hang_up, peer)
                    threading.Thread(target=answer, args=(peer,), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return server.getsockname()[1]


class Hub(Ports):
    def __init__(self, stack):
        self._stack = stack
        self._cables = 0
        super().__init__(stack, self._hold(["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]))
        self._shell(self._pid, f"ip link set lo up; ip address add {HUB}/32 dev lo")

    def island(self):
        """The words that run a command on a new machine, and the function that pulls its cable."""
        self._cables += 1
        cable, net = f"cable{self._cables}", f"10.77.{self._cables}"
        pid = self._hold([*_enter(self._pid), "unshare", "--net"])
        self._shell(self._pid, f"ip link add {cable} type veth peer name eth0 netns {pid}")
        self._shell(self._pid, f"ip address add {net}.1/24 dev {cable}; ip link set {cable} up")
        self._shell(pid, f"ip address add {net}.2/24 dev eth0; ip link set eth0 up; ip route add {HUB} via {net}.1")
        return _enter(pid), lambda: self._shell(self._pid, f"ip link set {cable} down")

    def _hold(self, isolate):
        """A namespace lasts as long as this process, which ends when its input does."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = self._stack.enter_context(subprocess.Popen([*isolate, "sh", "-c", "echo; exec cat"], **pipes))
        if not holder.stdout.readline():
            pytest.skip("this machine allows no network namespace")
        return holder.pid

    def _shell(self, pid, script):
        subprocess.run([*_enter(pid), "sh", "-ec", script], env={"PATH": _PATH}, check=True)


@contextmanager
def open_hub():
    if not all(shutil.which(program, path=_PATH) for program in ("unshare", "nsenter", "ip")):
        pytest.skip("needs Linux's unshare, nsenter and ip")
    with ExitStack() as stack:
        yield Hub(stack)


def _enter(pid):
    return ["nsenter", f"--target={pid}", "--net", *([] if os.geteuid() == 0 else ["--user", "--preserve-credentials"])]


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
