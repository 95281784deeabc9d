"""GSTP: an agent's goal, from a noisy description of its walk."""

from typing import TYPE_CHECKING

from ppl.lazy import lazy_exports

if TYPE_CHECKING:
    from ppl.models.gstp.grid import PAPER_GRID, Grid, load_grid
    from ppl.models.gstp.listener import GoalPosterior, infer_goal
    from ppl.models.gstp.story import speaker

__all__ = ["PAPER_GRID", "GoalPosterior", "Grid", "infer_goal", "load_grid", "speaker"]
__getattr__ = lazy_exports(__name__, __all__, ["grid", "listener", "story"])
