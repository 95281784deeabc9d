"""The `ppl` command. It only mounts the commands that the case studies and the harness define."""

import sys

import typer

from ppl.errors import InputError
from ppl.models.blockworld.cli import blocks, blocks_eval
from ppl.models.gstp.cli import goal, walk
from ppl.models.kernel_cli import kernels
from ppl.models.vgdl.commands import learning as vgdl
from ppl.models.vgdl.commands.advice import advice
from ppl.models.vgdl.commands.experiments import chain, experiment
from ppl.models.vgdl.commands.people import fit, regressors
from ppl.models.vgdl.commands.play import play
from ppl.models.vgdl.commands.transfer import prior

app = typer.Typer(
    help="Probabilistic programs that learn from what they see and from what they are told.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
bench = typer.Typer(help="Measure speed against a baseline in the same run.", no_args_is_help=True)
app.add_typer(advice, name="advice")
app.add_typer(bench, name="bench")
bench.command()(kernels)
bench.command("engine")(vgdl.bench_engine)
for command in (
    vgdl.learn,
    vgdl.infer,
    vgdl.generate,
    vgdl.games,
    experiment,
    chain,
    play,
    regressors,
    fit,
    prior,
    goal,
    walk,
    blocks,
    blocks_eval,
):
    app.command()(command)


def main() -> None:
    try:
        app()
    except InputError as error:
        # The message may quote a user's text, which must not be able to drive the terminal.
        message = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(error))
        print(f"error: {message}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
