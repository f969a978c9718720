import os
import pty
import re
import subprocess

from common.values.codec import encode
from tests.loops.nodes.repeat.building import call, repeat
from tests.support.pipelines import define
from tests.support.processes import LINELOOP
from tests.support.receivers import Reply


def test_a_terminal_shows_how_many_passes_are_done(processes, receiver, tmp_path):
    receiver.replies = [Reply(), Reply(), receiver.hold]
    (tmp_path / "p.json").write_bytes(encode(define(repeat(times=7), call(receiver))))
    screen, terminal = pty.openpty()
    environment = processes.environment | {"TERM": "xterm", "LINELOOP_ALLOW_NETWORKS": "127.0.0.1/32"}
    command = [*LINELOOP, "run", "p.json", "p.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, cwd=tmp_path, env=environment) as process:
        os.close(terminal)
        shown = b""
        try:
            while not re.search(rb"each.*2/7", shown):
                shown += os.read(screen, 4096)
        finally:
            receiver.released.set()
        assert b"completed" in process.communicate()[0].lower()
    os.close(screen)
