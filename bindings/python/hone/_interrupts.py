"""Ctrl-C during a call. Python handles a signal only when the main thread is back from C, so a thread of ours hears of
it through `signal.set_wakeup_fd`, and makes the call end."""

import contextlib
import os
import select
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from ._errors import InterruptError
from ._library import library

T = TypeVar("T")
# An interruption that comes between two calls of the library is lost, so it is repeated.
REPEAT_SECONDS = 0.02


class Watch:
    """One call of the main thread."""

    def __init__(self, context: int) -> None:
        self.context = context
        self.outer = -1  # the descriptor that was set before, such as an event loop's
        self.is_interrupted = False


def raise_if_dropped() -> None:
    """After Ctrl-C has raised nothing: ctypes drops an exception that comes inside a callback."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        raise KeyboardInterrupt


class Watcher:
    has_callbacks = False  # the library has called Python

    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        os.set_blocking(self.writer, False)
        self.lock = threading.Lock()
        self.watch: Watch | None = None
        threading.Thread(target=self.serve, name="hone-interrupts", daemon=True).start()

    def serve(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        waiting = select.poll()
        waiting.register(self.reader, select.POLLIN)
        repeats = False
        while True:
            waiting.poll(1000 * REPEAT_SECONDS if repeats else None)
            with self.lock:
                watch = self.watch
                self.hear(watch)
                repeats = watch is not None and watch.is_interrupted
                if watch and repeats:
                    library.hone_interrupt(watch.context)

    def hear(self, watch: Watch | None) -> None:
        with contextlib.suppress(OSError):
            numbers = os.read(self.reader, 4096)
            if watch:
                watch.is_interrupted |= signal.SIGINT in numbers
                if watch.outer not in (-1, self.writer):
                    os.write(watch.outer, numbers)

    def run(self, context: int, work: Callable[[], T]) -> T:
        watch, is_quiet = Watch(context), False
        try:
            try:
                self.watch = watch
                watch.outer = signal.set_wakeup_fd(self.writer, warn_on_full_buffer=False)
                result = work()
            finally:
                # A handler may raise after any call, but not before the first.
                self.watch = None
                signal.set_wakeup_fd(watch.outer)
            is_quiet = watch.outer < 0 and not Watcher.has_callbacks
        finally:
            # Neither an interruption under way nor an unread signal may reach the next call.
            with self.lock:
                if not is_quiet:
                    self.hear(watch)
        if watch.is_interrupted:
            raise_if_dropped()
        return result


watcher: Watcher | None = None


def forget_watcher() -> None:
    global watcher
    watcher = None


os.register_at_fork(after_in_child=forget_watcher)


def interruptibly(context: int, work: Callable[[], T]) -> T:
    """Runs calls on the context, and again if Ctrl-C ended them but the program's handler raised nothing."""
    global watcher
    if threading.current_thread() is not threading.main_thread():
        return work()
    watcher = watcher or Watcher()
    # A handler of a signal or a print has made this call inside another.
    if watcher.watch:
        return work()
    while True:
        try:
            return watcher.run(context, work)
        except InterruptError:
            pass
        raise_if_dropped()


def in_background(work: Callable[[], T]) -> T:
    """For work that cannot be interrupted, but has a time limit: Ctrl-C leaves it to end by itself."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    # The new thread must not take the signal, which would leave this one asleep.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        threading.Thread(target=run, name="hone", daemon=True).start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    return outcome.result()
