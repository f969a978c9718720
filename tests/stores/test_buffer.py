from hypothesis import given
from hypothesis import strategies as st

from stores.buffer import Write, WriteBuffer
from stores.questions import Statistics, Tally

KEYS = st.sampled_from("ab")
OPERATIONS = st.one_of(
    st.tuples(st.just("add"), KEYS, st.integers(-9, 9), st.booleans()),
    st.tuples(st.just("read"), KEYS, st.booleans()),
    st.tuples(st.sampled_from(["savepoint", "rollback"])),
)


@given(st.lists(OPERATIONS, min_size=20, max_size=60))
def test_it_answers_as_a_plain_list_does_whenever_it_is_read(operations):
    buffer, expected, savepoints = WriteBuffer(), [], []
    for name, *arguments in [*operations, ("read", "a", True), ("read", "a", False)]:
        if name == "add":
            key, value, pending = arguments
            buffer.add([Write(1, key, value)], pending)
            expected.append((key, value, pending))
        elif name == "savepoint":
            savepoints.append((buffer.savepoint(), len(expected)))
        elif name == "rollback" and savepoints:
            savepoint, length = savepoints.pop()
            assert [write.value for write in buffer.rollback(savepoint)] == [each[1] for each in expected[length:]]
            del expected[length:]
        elif name == "read":
            key, include_pending = arguments
            seen = [value for each, value, pending in expected if each == key and (include_pending or not pending)]
            assert list(buffer.values(1, key, include_pending)) == seen
            assert buffer.tally(Statistics(1, None, ()), key, include_pending, Tally()).total == sum(seen)
            assert buffer.has_pending(1, key) == any(each == key and pending for each, _, pending in expected)
        assert buffer.pending_count == sum(pending for *_, pending in expected)
