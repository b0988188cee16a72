"""Holds a function that launches kernels against a plain one, with Hone's checker."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from .._check import Finding, check
from .._errors import Error
from .code import Line, Listing
from .errors import python_error, refusal_at
from .function import place_of
from .memory import read
from .outputs import Outline
from .program import attempt_function, declaration, finish_function, labels_of, listing_of, until_settled
from .translation import Refusal, tr
from .values import whole

NAME = "<check>"
SIMPLE = re.compile(r"[p\d ()+*=<>!-]+")


def translate_pair(functions: dict[str, Any], example: tuple[Any, ...]) -> tuple[Listing, dict[str, tuple[str, Any]]]:
    """The program, and the label and example of each of its parameters."""
    inputs, labels = tr.inputs, labels_of(functions["launcher"], len(example))
    tr.is_for_checker = True
    values = [inputs.take(x, f"a{k}", labels[k], is_argument=True) for k, x in enumerate(example)]
    made: dict[str, tuple[list[Line], Outline]] = {}
    for role, function in functions.items():
        tr.place, made[role] = place_of(function), ([], Outline())
        attempt_function(made[role][0], inputs.take(function, inputs.held(function), role), values, {}, made[role][1])
    types = {}
    for role, (body, outline) in made.items():
        for buffer in inputs.buffers:
            if buffer.is_written and role != "condition":
                outline.leaf(read(whole(buffer)), buffer.dtype, len(buffer.shape))
        tr.place = place_of(functions[role])
        finish_function(body, outline)
        types[role] = ", ".join(f"{x.dtype}{[...] * x.rank or ''}".replace("Ellipsis", ":") for x in outline.leaves)
    if types.get("reference", types["launcher"]) != types["launcher"] or types.get("condition", "bool") != "bool":
        raise Refusal(f"the results must have the same types, and a condition's be bool, but they are {types}")
    conditions = [condition for condition in inputs.assumed if SIMPLE.fullmatch(condition)]
    conditions = [re.sub(r"p\d+", lambda name: f"({inputs.spelt(name[0])})", condition) for condition in conditions]
    conditions += [f"condition({', '.join(inputs.parameters)})"] * ("condition" in made)
    clauses = {
        "launcher": f" requires {' && '.join(conditions)}" * bool(conditions)
        + " implements reference" * ("reference" in made)
    }
    lines = []
    for role, (body, outline) in made.items():
        tr.place = place_of(functions[role])
        lines.append(declaration(role, body, outline.leaves, clauses.get(role, "")))
    listing = listing_of(*lines)
    return listing, {listing.spelling(name): (tr.labels[name], inputs.actual[name]) for name in inputs.parameters}


def as_given(found: Any, like: Any) -> Any:
    from .._arrays import dtype_of

    if type(like) in (int, float):
        return type(like)(found)
    values = np.array(found, object)
    values = np.array([float(x) if isinstance(x, str) else x for x in values.flat], dtype_of(like)).reshape(
        values.shape
    )
    return values.reshape(values.shape + (0,) * (like.ndim - values.ndim))[()]


def in_python(finding: Finding, listing: Listing, parameters: dict[str, tuple[str, Any]], name: str) -> Finding:
    def origin(number: str) -> Any:
        return next(line.place for line in listing.origins[int(number) - 1 :: -1] if line)

    def placed(found: re.Match[str]) -> str:
        place = origin(found[1])
        return f"{place.file}:{place.line}: error: {found[2]}\n    {place.source}"

    def renamed(text: str) -> str:
        text = re.sub(r"\bline (\d+)", lambda found: f"line {origin(found[1]).line}", text)
        labels = {spelling: listing.labels.get(name, spelling) for name, spelling in listing.names.items()}
        return re.sub(r"\b\w+_\d+\b", lambda found: labels.get(found[0], found[0]), text)

    text = re.sub(r"\n\s*hone (run|check) .*", "", renamed(finding.text))
    text = re.sub(rf"{NAME}:(\d+):\d+: error: (.*(?:\n  \w.*)*)\n.*\n *\^", placed, text)
    details: dict[str, Any] = dict(finding.details, entry=name)
    inputs = None
    if example := details.get("counterexample"):
        found = example["inputs"]
        inputs = {label: as_given(found[key], like) for key, (label, like) in parameters.items() if key in found}
        threads = [dict(x, line=origin(x["line"]).line) if x.get("line") else x for x in example.get("threads", [])]
        line = origin(example["line"]).line if example.get("line") else None
        details["counterexample"] = {
            "line": line,
            "message": renamed(example.get("message", "")),
            "inputs": inputs,
            "threads": threads,
        }
    return replace(finding, entry=name, text=text, details=details, counterexample=inputs)


def check_functions(
    functions: dict[str, Any], example: tuple[Any, ...], property: str | None, seconds: float
) -> list[Finding]:
    functions = {role: function for role, function in functions.items() if function is not None}
    place = place_of(functions["launcher"])
    try:
        listing, parameters = until_settled(lambda: translate_pair(functions, example), place, len(example), {}, True)
    except Refusal as refusal:
        raise refusal_at(refusal.place, str(refusal)) from None
    try:
        findings = check(NAME, "launcher", source=listing.text, property=property, seconds=seconds)
    except Error as error:
        raise python_error(error, listing, NAME) from None
    return [in_python(finding, listing, parameters, place.function) for finding in findings]
