"""The exceptions: one for each status of the C library, and one for `synth`."""

import re


class Error(Exception):
    """A failure in Hone. `file`, `line` and `column` are its place in the Hone source, or None."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        place = re.match(r"(.*?):(\d+):(\d+): error: ", message)
        self.file: str | None = place[1] if place else None
        self.line: int | None = int(place[2]) if place else None
        self.column: int | None = int(place[3]) if place else None


class RunError(Error):
    """A run-time error of the program, such as an index out of bounds."""


class RefusedError(Error):
    """A wrong call, or a program that is refused."""


class OutOfMemoryError(Error, MemoryError):
    """The host or the device has no memory left."""


class DeviceError(Error):
    """A device, a driver or the system's compiler is missing or failed."""


class NoSolutionError(Error):
    """No filling of a sketch's holes works. The message has the inputs that rule them out."""


class UndecidedError(Error):
    """The search for a filling ran out of time, or the checker could confirm none."""


class InterruptError(Error):
    """Ctrl-C has ended a call. Callers never see it."""


def error_of(status: int, message: bytes) -> Error:
    kinds = {1: RunError, 2: RefusedError, 3: OutOfMemoryError, 4: DeviceError, 6: UndecidedError, 7: InterruptError}
    return kinds.get(status, Error)(message.decode(errors="replace"))
