"""Prints the manual's tables of the catalogue: `python -m ppl.models.vgdl.rules`."""

from collections.abc import Mapping

from .catalogue import records_of
from .dialects import COLAS, DIALECTS
from .parameters import COMMON, Parameter
from .records import Effect, Record, SpriteClass, Termination


def _written(parameter: Parameter) -> str:
    return f"`{parameter.key}`" + ("" if parameter.default is None else f" ({parameter.default})")


def _row(record: Record) -> str:
    common = {parameter.key for parameter in COMMON}
    parameters = ", ".join(_written(p) for p in record.parameters if p.key not in common)
    only = "" if len(record.dialects) == len(DIALECTS) else record.dialects[0].name
    return f"| `{record.name}` | {record.manual} | {parameters} | {only} |".replace("|  ", "| ")


def _table(head: str, records: Mapping[str, Record]) -> str:
    return "\n".join([f"| {head} | Parameters | Dialect |", "|---" * 4 + "|", *map(_row, records.values())])


def tables() -> list[str]:
    return [
        _table("Class | Behaviour", records_of(SpriteClass, COLAS)),
        _table("Effect | The actor", records_of(Effect, COLAS)),
        _table("Termination | Holds when", records_of(Termination, COLAS)),
    ]


if __name__ == "__main__":
    print("\n\n".join(tables()))
