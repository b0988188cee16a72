"""Tests Ctrl-C, and what other threads do during a call."""

import _thread
import contextlib
import os
import signal
import socket
import threading
import unittest
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import hone
import numpy as np

DEVICES = os.environ.get("HONE_TEST_DEVICES", "").split() or [device.name for device in hone.devices()]
ENDLESS = 1 << 62
SOURCE = """
fn spin(n: i64) -> u64 { var s = u64(1); for i in 0..n { s = random(s, i); } return s; }
fn each(x: u64[m], n: i64) -> u64[m] {
  return map(x, v => { var s = v; var i = 0; while i != n { s = random(s, i); i += 1; } return s; });
}
fn total(n: i64) -> f64 { return sum(tabulate(min(n, 1 << 46), i => sin(f64(i)))); }
fn steps(x: u64[m], n: i64) -> u64[m] { var u = x; for t in 0..n { u = tabulate(m, i => u[m - 1 - i] + 1); } return u; }
fn talk(n: i64) -> i64 { for i in 0..n { print(i); } return n; }
"""


@contextlib.contextmanager
def soon(action: Callable[[], object]) -> Iterator[None]:
    timer = threading.Timer(0.1, action)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def press_ctrl_c() -> None:
    os.kill(os.getpid(), signal.SIGINT)


class CtrlC(unittest.TestCase):
    def setUp(self) -> None:
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

    def test_it_ends_any_loop_and_leaves_the_program_usable(self) -> None:
        x = np.arange(5000, dtype="u8")
        for device in DEVICES:
            program = hone.loads(SOURCE, device)
            calls: list[tuple[str, tuple[object, ...]]] = [("steps", (x,))]
            if device in ("ref", "cpu"):
                calls += [("spin", ()), ("each", (x,))] + [("total", ())] * (device == "cpu")
            for name, arguments in calls:
                with self.subTest(device=device, function=name):
                    before = program[name](*arguments, 3)
                    with soon(press_ctrl_c), self.assertRaises(KeyboardInterrupt):
                        program[name](*arguments, ENDLESS)
                    np.testing.assert_array_equal(program[name](*arguments, 3), before)

    def test_it_ends_a_loop_that_prints(self) -> None:
        talk = hone.loads(SOURCE, "cpu").talk
        with (
            open(os.devnull, "w") as nowhere,
            contextlib.redirect_stdout(nowhere),
            mock.patch("sys.unraisablehook"),
            soon(_thread.interrupt_main),
            self.assertRaises(KeyboardInterrupt),
        ):
            talk(ENDLESS)

    def test_it_is_not_lost_in_a_calls_last_print(self) -> None:
        talk = hone.loads(SOURCE, "cpu").talk
        stdout = mock.Mock(write=lambda _: signal.raise_signal(signal.SIGINT))
        with mock.patch("sys.stdout", stdout), mock.patch("sys.unraisablehook"):
            self.assertRaises(KeyboardInterrupt, talk, 1)
        self.assertEqual(talk(0), 0)

    def test_the_programs_own_handler_decides(self) -> None:
        spin = hone.loads(SOURCE, "cpu").spin
        spin(1)
        heard: list[threading.Timer] = []

        def handle(*_: object) -> None:
            if heard:
                raise SystemExit
            heard.append(threading.Timer(0.1, press_ctrl_c))
            heard[0].start()

        signal.signal(signal.SIGINT, handle)
        loop, waker = socket.socketpair()
        with loop, waker:
            waker.setblocking(False)
            signal.set_wakeup_fd(waker.fileno())
            with soon(press_ctrl_c), self.assertRaises(SystemExit):
                spin(ENDLESS)
            self.assertEqual(signal.set_wakeup_fd(-1), waker.fileno())
            self.assertEqual(loop.recv(8), bytes([signal.SIGINT] * 2))


class DuringAnotherCall(unittest.TestCase):
    @contextlib.contextmanager
    def held(self, program: hone.Program) -> Iterator[threading.Event]:
        """Keeps another thread inside a call, until the event is set or the block ends."""
        inside, leave = threading.Event(), threading.Event()

        def write(_: str) -> None:
            inside.set()
            leave.wait()

        with mock.patch("sys.stdout", mock.Mock(write=write)), ThreadPoolExecutor(1) as thread:
            result = thread.submit(program.talk, 1)
            inside.wait()
            try:
                yield leave
            finally:
                leave.set()
            self.assertEqual(result.result(), 1)

    def test_freeing_a_result_does_not_wait(self) -> None:
        program, x = hone.loads(SOURCE, "cpu"), np.arange(5000, dtype="u8")
        result = program.steps(x, 1)
        with self.held(program):
            del result
        allocations = program.stats.allocations
        program.steps(x, 1)
        self.assertEqual(program.stats.allocations, allocations)

    def test_close_lets_the_call_finish(self) -> None:
        program = hone.loads(SOURCE, "cpu")
        with self.held(program) as leave, soon(leave.set):
            program.close()
        self.assertRaisesRegex(ValueError, "closed", program.talk, 1)

    def test_ctrl_c_ends_the_wait_for_it_and_leaves_it_alone(self) -> None:
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        program = hone.loads(SOURCE, "cpu")
        with self.held(program), soon(press_ctrl_c), self.assertRaises(KeyboardInterrupt):
            program.spin(1)


if __name__ == "__main__":
    unittest.main()
