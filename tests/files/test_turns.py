import threading

from colds.files.turns import Turns


def after_reading(size):
    turns = Turns()
    with turns.taking(lambda _: bytes(size)) as read:
        assert read("a") == bytes(size)
    return turns


def test_small_reads_overlap_once_the_thread_in_turn_stalls():
    turns, read_meanwhile = after_reading(10), []

    def other():
        with turns.taking(str.encode) as read:
            read_meanwhile.append(read("b"))

    with turns.taking(str.encode):
        thread = threading.Thread(target=other)
        thread.start()
        thread.join()
    assert read_meanwhile == [b"b"]


def test_only_small_files_are_read_in_turn():
    for size, in_turn in ((10, True), (1 << 20, False)):
        turns = after_reading(size)
        with turns.taking(str.encode):
            assert turns._lock.locked() == in_turn
        assert not turns._lock.locked()
