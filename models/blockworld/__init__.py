"""PiLoT: what falls off a bumped table, from a description of the blocks on it."""

from typing import TYPE_CHECKING

from ppl.lazy import lazy_exports

if TYPE_CHECKING:
    from ppl.models.blockworld.conditions import Program
    from ppl.models.blockworld.notation import parse_program
    from ppl.models.blockworld.prediction import Prediction, predict
    from ppl.models.blockworld.story import world
    from ppl.models.blockworld.translation import translate

__all__ = ["Prediction", "Program", "parse_program", "predict", "translate", "world"]
__getattr__ = lazy_exports(
    __name__, __all__, ["conditions", "notation", "translation", "story", "prediction"]
)
