import os
import re
import signal
import subprocess

from tests.support.pipelines import define, loop, values, write
from tests.support.processes import eventually, family, process_table


def test_the_demo_commits_one_invoice_rolls_one_back_and_prints_a_curl_that_works(processes):
    server, _ = processes.serve("--demo")
    printed = processes.output(server)
    assert "Completed. 4 entries were stored." in printed and "Line 3 of 4 failed" in printed
    curl = re.search(r"curl .*\n.*", printed)[0]
    answer = subprocess.run(f"{curl} --noproxy '*'", shell=True, capture_output=True, text=True, check=True)
    assert ('"status":"completed"' in answer.stdout, len(values("demo-prices"))) == (True, 8)


def test_dead_children_are_restarted_and_ctrl_c_stops_everything_quietly(processes):
    server, api = processes.serve()
    api.publish(define(loop(), write()))
    for child in [pid for pid, (parent, _) in process_table().items() if parent == server.pid]:
        os.kill(child, signal.SIGKILL)
    eventually(lambda: processes.output(server).count("is started again") == 2)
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
    assert len(members) >= 4 and eventually(lambda: not process_table().keys() & members)


def test_a_port_in_use_is_named(processes):
    _, api = processes.serve("--workers", 0)
    done = processes.call("serve", "--port", api.url.rpartition(":")[2])
    assert (done.returncode, "Cannot listen on 127.0.0.1" in done.stderr) == (1, True)
