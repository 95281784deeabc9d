"""Time and memory of the game agent on a larger level, with more sprites, and over a longer run.

    python benchmarks/game_scaling.py

Each case runs in a process of its own, after a short run that compiles its size class.
"""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from ppl.models.vgdl import Game, learn, parse_game
from ppl.models.vgdl.native.compiling import configure_jax

# The gem is walled in, so a run lasts until the frame cap.
RULES = """BasicGame
    SpriteSet
        avatar > MovingAvatar color=BLUE
        wall > Immovable color=GRAY
        gem > Immovable color=GOLD
        coin > Immovable color=GREEN
        moth > RandomNPC speed=0.25 color=RED
    LevelMapping
        g > gem
        c > coin
        m > moth
    InteractionSet
        avatar wall > stepBack
        moth wall > stepBack
        gem avatar > killSprite
        coin avatar > killSprite scoreChange=1
    TerminationSet
        SpriteCounter stype=gem win=True
"""
CASES = {  # width, height, moths and coins each, frames
    "usual": (24, 12, 12, 600),
    "ten times the frames": (24, 12, 12, 6000),
    "ten times the area and sprites": (72, 40, 120, 600),
}


def meadow(width: int, height: int, count: int) -> Game:
    grid = np.pad(np.full((height - 2, width - 2), "."), 1, constant_values="w")
    grid[:3, :3], grid[1, 1] = "w", "g"
    cells = np.random.default_rng(0).permutation(np.flatnonzero(grid == "."))
    grid.flat[cells[: 2 * count + 1]] = ["A", *"mc" * count]
    return parse_game(RULES, ["\n".join(map("".join, grid))])


def measure(width: int, height: int, count: int, frames: int) -> tuple[float, float]:
    configure_jax(one_core=True)
    game = meadow(width, height, count)
    learn(game, lives=1, max_frames=40)
    result = learn(game, lives=1, max_frames=frames)
    return result.cpu_seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        usual = None
        for name, case in CASES.items():
            seconds, megabytes = measured = pool.submit(measure, *case).result()
            usual = usual or measured
            print(
                f"{name}: {seconds:.1f} CPU s ({seconds / usual[0]:.1f} times the usual),"
                f" {megabytes:,.0f} MB ({megabytes / usual[1]:.2f} times)",
                flush=True,
            )
