"""Language models as distributions. Torch is imported only when a model is loaded."""

from ppl.lm.language_model import LanguageModel
from ppl.lm.tokens import Chat

__all__ = ["Chat", "LanguageModel"]
