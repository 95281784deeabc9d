"""Language models as distributions. Torch is imported only when a model is loaded."""

from typing import TYPE_CHECKING

from ppl.lazy import lazy_exports
from ppl.lm.chat import Chat
from ppl.lm.constraints import Grammar, Regex
from ppl.lm.language_model import LanguageModel, version_of

if TYPE_CHECKING:
    from ppl.inference.steering import Steered, steer

__all__ = ["Chat", "Grammar", "LanguageModel", "Regex", "Steered", "steer", "version_of"]

if not TYPE_CHECKING:  # steering is inference, and lives with the filter that it runs on
    __getattr__ = lazy_exports("ppl.inference", ["Steered", "steer"], ["steering"])
