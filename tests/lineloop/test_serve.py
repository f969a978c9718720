import os
import re
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from lineloop.serving import supervisor
from loops.models import Run
from tests.support.pipelines import define, loop, node, reread, values, write
from tests.support.processes import eventually, family, is_frozen, process_table


def test_the_demo_commits_rolls_back_reads_a_pdf_opens_a_review_and_prints_a_curl_that_works(processes):
    server, _ = processes.serve("--demo")
    printed = processes.output(server)
    assert "Completed. 4 entries were stored." in printed and "Line 3 of 4 failed" in printed
    assert re.search(r"invoice.pdf +Completed. 4 entries were stored.", printed)
    assert re.search(r"invoice-bad-line.pdf +Waiting for a review", printed)
    curl = re.search(r"curl .*\n.*", printed)[0]
    answer = subprocess.run(f"{curl} --noproxy '*'", shell=True, capture_output=True, text=True, check=True)
    assert ('"status":"completed"' in answer.stdout, len(values("demo-prices"))) == (True, 12)


def test_dead_children_are_restarted_and_ctrl_c_stops_everything_quietly(processes):
    server, api = processes.serve()
    api.publish(define(loop(), write()))
    for child in [pid for pid, (parent, _) in process_table().items() if parent == server.pid]:
        os.kill(child, signal.SIGKILL)
    eventually(lambda: processes.output(server).count("is being restarted") == 2)
    api.upload([1], "")
    assert eventually(values) == [1]

    members = family(server.pid)
    os.killpg(server.pid, signal.SIGINT)
    assert server.wait(30) == 0
    assert not process_table().keys() & members
    assert "Traceback" not in processes.output(server)


def test_children_do_not_outlive_a_killed_supervisor(processes):
    server, _ = processes.serve()
    members = family(server.pid)
    server.kill()
    assert len(members) == 3 and eventually(lambda: not process_table().keys() & members)


def test_a_port_in_use_is_named(processes):
    _, api = processes.serve("--workers", 0)
    done = processes.call("serve", "--port", api.url.rpartition(":")[2])
    assert (done.returncode, "Cannot listen on 127.0.0.1" in done.stderr) == (1, True)


def calling(receiver):
    """A pipeline whose run blocks in its first step until the receiver is released."""
    receiver.replies = [receiver.hold]
    return define(node("call", "http", url=receiver.url, timeoutSeconds=120), loop(), write())


def test_sigterm_lets_runs_finish_in_requests_and_in_workers(processes, receiver):
    server, api = processes.serve(LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")
    api.publish(calling(receiver))
    with ThreadPoolExecutor() as clients:
        waiting = clients.submit(api.upload, [1])
        api.upload([2], "")
        eventually(lambda: len(receiver.requests) == 2)
        server.terminate()
        eventually(lambda: "Stopping" in processes.output(server))
        receiver.released.set()
        assert (waiting.result().status, server.wait(60)) == (200, 0)
    assert (sorted(values()), len(receiver.requests)) == ([1, 2], 2)
    assert set(Run.objects.values_list("status", "attempt")) == {("completed", 1)}


def test_a_second_signal_stops_at_once_and_another_worker_takes_over(processes, receiver):
    server, api = processes.serve(LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")
    api.publish(calling(receiver))
    run = api.upload([1], "").json
    eventually(lambda: receiver.requests)
    eventually(lambda: server.terminate() or server.poll() is not None)
    receiver.released.set()
    processes.start("worker", LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")
    eventually(lambda: reread(run)["status"] == "completed")
    assert values() == [1]
    assert len({request.headers["Idempotency-Key"] for request in receiver.requests}) == 1 < len(receiver.requests)


def test_a_frozen_child_is_replaced_and_one_that_responds_is_not(monkeypatch, settings):
    settings.LINELOOP_RECOVERY_SECONDS = 1
    monkeypatch.setattr(supervisor, "_MIN_FROZEN_SECONDS", 1)
    monkeypatch.setattr(supervisor, "_RESTART_PAUSE_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        child = supervisor.Child("web server", ["web", str(listener.fileno())], [listener.fileno()])

        def tick(times):
            for _ in range(times):
                child.keep_running()

        try:
            tick(1)
            first = child.process
            # Ten ticks of silence are allowed, and each sign of life starts the count again.
            for _ in range(2):
                assert select.select([child._pipe], [], [], 60)[0]
                tick(8)
            assert child.process is first
            first.send_signal(signal.SIGSTOP)
            eventually(lambda: is_frozen(first.pid))
            tick(13)
            assert (first.returncode, child.is_alive()) == (-signal.SIGKILL, True)
        finally:
            child.reap()
