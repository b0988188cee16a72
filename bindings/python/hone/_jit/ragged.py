"""Lists of lists that differ in length, or change it.

The outer list holds a number for each row. By that number, further columns say where the row starts and stops in a
pool, and where its room ends. A row that is full moves to the end of the pool, with twice the room.
"""

from dataclasses import replace

from .code import Line
from .integers import Int
from .kinds import Number
from .memory import contents, note_write
from .translation import tr
from .values import F64, I64, Buffer, Form, Vector, form_of, scalar, zeros_text

BLANK = Form(False, 0, [])
SPANS = 3


def ragged(row: Form) -> Form:
    return Form(False, 0, [(Number(I64, True), 0)], row=row)


def row_form(form: Form) -> Form:
    """As an empty array is in NumPy, rows that never get an item are of floats."""
    assert form.row
    return form.row if form.row.members else Form(False, 0, [(Number(F64, True), 0)])


def spans_of(outer: Vector) -> list[Buffer]:
    """The rows' starts, stops and limits."""
    return outer.columns[1 : SPANS + 1]


def pool_of(outer: Vector) -> list[Buffer]:
    return outer.columns[SPANS + 2 :]


def row_at(outer: Vector, number: Int) -> Vector:
    start, stop = (f"{column.name}[{number}]" for column in spans_of(outer)[:2])
    return Vector(pool_of(outer), row_form(outer.form), outer.site, window=(start, stop), within=(outer, number))


def witness_of(vector: Vector) -> Buffer:
    """The column that shares its fate with the lists of which the rows are copies."""
    outer = vector.within[0] if vector.within else vector
    return outer.columns[SPANS + 1 if outer.form.row else 0]


def note_spans(outer: Vector) -> None:
    for column in outer.columns[1 : SPANS + 2]:
        note_write(column)


def new_row(outer: Vector) -> Vector:
    number = form_of(scalar(f"len({contents(spans_of(outer)[0])})", I64))
    for column in spans_of(outer):
        tr.emit(f"{column.name} = concat({column.name}, [i64(0)]);")
    note_spans(outer)
    return replace(row_at(outer, number), is_new=True)


def make_room_in(outer: Vector, number: Int) -> None:
    start, stop, limit = (f"{contents(column)}[{number}]" for column in spans_of(outer))
    used, body = witness_of(outer).name, list[Line]()
    tr.emit(f"if {stop} == {limit} {{", body=body)
    with tr.inside(body):
        size, old, new = tr.let(f"{stop} - {start}"), tr.let(start), tr.let(f"{used}[0]")
        end = tr.let(f"{new} + 2 * {size} + 4")
        for column in pool_of(outer):
            name, k = contents(column), tr.name("i")
            element = f"{k} < len({name}) ? {name}[{k}] : {zeros_text((), column.dtype)}"
            grown = f"{name} = tabulate(2 * {end}, {k} => {element});"
            tr.emit(f"if {end} > len({name}) {{", body=[Line(grown, tr.place)])
            tr.emit(f"for {k} in 0..{size} {{", body=[Line(f"{name}[{new} + {k}] = {name}[{old} + {k}];", tr.place)])
        tr.emit(f"({start}, {stop}, {limit}, {used}[0]) = ({new}, {new} + {size}, {end}, {end});")
    note_spans(outer)
