"""The child process in which a library reads a file."""

import subprocess
import sys

import pytest

from common.values.limits import MEGABYTE
from ingest.readers.processes.parent import Caps, ChildFailed, ChildOutOfMemory, ChildTimedOut, call_in_child
from tests.ingest.readers.paged_files import pdf_of, text
from tests.support.processes import eventually, family, process_table

CAPS = Caps(200 * MEGABYTE, seconds=60)


def test_what_the_function_prints_is_not_part_of_its_answer():
    assert call_in_child("os:write", 1, b"noise", caps=CAPS) == 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (("builtins:bytearray", 300 * MEGABYTE), ChildOutOfMemory, ""),
        (("signal:raise_signal", 11), ChildFailed, "its reader was ended by signal 11"),
        (("builtins:int", "x"), ChildFailed, "invalid literal for int() with base 10: 'x'"),
    ],
)
def test_a_failure_says_what_happened(call, error, message):
    with pytest.raises(ChildFailed) as raised:
        call_in_child(*call, caps=CAPS)
    assert (raised.type, str(raised.value)) == (error, message)


def test_a_call_that_hangs_is_ended():
    with pytest.raises(ChildTimedOut):
        call_in_child("time:sleep", 1000, caps=CAPS._replace(seconds=0))


def test_the_child_ends_when_its_parent_is_killed():
    program = "from ingest.readers.processes.parent import *; call_in_child('time:sleep', 100, caps=Caps(2**30, 100))"
    with subprocess.Popen([sys.executable, "-c", program]) as parent:
        [child] = eventually(lambda: family(parent.pid)[1:])
        parent.kill()
    eventually(lambda: child not in process_table())


def test_reading_a_text_layer_loads_neither_django_nor_ocr():
    program = (
        "import sys; from ingest.readers.pages.sources.files import read_text_layers;"
        f"read_text_layers({pdf_of(text('Total'))!r}, True); print(' '.join(sys.modules))"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert modules & {"pypdfium2", "django", "numpy", "msgspec"} == {"pypdfium2"}
