"""Command-line options that the case studies share."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from ppl.errors import InputError

if TYPE_CHECKING:
    from ppl.lm import LanguageModel

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object for each result.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in the --out folder.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
Lm = Annotated[str | None, typer.Option(metavar="MODEL", help="A language model, by hub name or folder.")]
LmDtype = Annotated[str | None, typer.Option(help="The language model's dtype, such as bfloat16.")]
LmDeviceMap = Annotated[str | None, typer.Option(help="Where the language model runs, such as auto or cpu.")]
LmServer = Annotated[
    str | None, typer.Option(metavar="URL", help="A llama.cpp or vLLM server that runs the language model.")
]


def check_server(name: str | None, server: str | None) -> None:
    if server and not name:
        raise InputError("--lm-server needs --lm, the model's name or folder, for its tokenizer")


def load_language_model(
    name: str | None, dtype: str | None, device_map: str | None, server: str | None = None
) -> "LanguageModel | None":
    check_server(name, server)
    if name is None:
        return None
    from ppl.lm import LanguageModel

    return LanguageModel(name, server=server, dtype=dtype, device_map=device_map)


def printable(text: str) -> str:
    """A user's text, made unable to drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def without_controls(text: str) -> str:
    """A user's text for a file, with its line breaks and tabs, but nothing that would drive a terminal."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda c: printable(c[0]), text)
