"""Players to compare our agent with. `Match` runs them under the same observations, lives and reaction time."""

from .players import baseline_player

__all__ = ["baseline_player"]
