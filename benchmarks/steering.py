"""Steering against enumeration, and beside genlm-control if that is installed, on the same model and languages.

python benchmarks/steering.py [--languages 8] [--particles 200] [--peer 20 --peer 200]
"""

import asyncio
import itertools
import re
import time
from typing import Annotated

import jax
import numpy as np
import typer
from scipy.special import logsumexp

from ppl.lm import LanguageModel, Regex, steer

MODEL, PROMPT = "distilbert/distilgpt2", "She wrote on the wall:"
SLOTS = (
    ("The", "A", "Every", "No", "Our", "Yonder"),
    ("red", "old", "small", "quixotic", "iridescent", "lugubrious", "zygotic"),
    ("dog", "man", "ship", "axolotl", "harpsichord", "numismatist", "quokka"),
    ("sleeps", "won", "is here", "perambulates", "ululates", "deliquesces"),
)


def language(rng: np.random.Generator) -> list[str]:
    """Up to 50 sentences, about half of whose words are rare."""
    sentences = [" " + " ".join(words) + "." for words in itertools.product(*SLOTS)]
    return rng.choice(sentences, rng.integers(10, 51), replace=False).tolist()


def peer(name: str):
    """Its SMC with adaptive rejection, the quickest of its token samplers here, on its own Hugging Face backend."""
    from genlm.control import AWRS, BoolFSA, PromptedLLM

    llm = PromptedLLM.from_name(name, backend="hf")
    llm.set_prompt_from_str(PROMPT)

    def evidence(pattern: str, particles: int) -> float:
        llm.model.clear_cache()
        sampler = AWRS(llm, BoolFSA.from_regex(pattern).coerce(llm, f=b"".join))
        return asyncio.run(sampler.smc(n_particles=particles, ess_threshold=0.5, max_tokens=50)).log_ml

    return evidence


def main(
    languages: int = 8,
    particles: Annotated[list[int] | None, typer.Option()] = None,
    peers: Annotated[list[int] | None, typer.Option("--peer")] = None,
) -> None:
    lm, rng = LanguageModel(MODEL), np.random.default_rng(0)
    cases = [language(rng) for _ in range(languages)]
    exact = [logsumexp(lm.score(PROMPT, texts, complete=True)) for texts in cases]
    patterns = ["|".join(re.escape(text).replace("\\ ", " ") for text in texts) for texts in cases]

    def ours(pattern: str, count: int) -> float:
        return steer(jax.random.key(count), lm, PROMPT, Regex(pattern), count).log_evidence

    theirs = peer(MODEL) if peers else None
    print("| | particles | median error | worst | seconds | CPU seconds |")
    for name, evidence, counts in (
        ("Hearsay", ours, particles or (200, 50, 10)),
        ("genlm-control", theirs, peers or ()),
    ):
        for count in counts:
            evidence(" A", 2)  # once, so that no row pays for loading
            start = time.perf_counter(), time.process_time()
            errors = np.abs(
                [evidence(pattern, count) - own for pattern, own in zip(patterns, exact, strict=True)]
            )
            wall, cpu = (
                (now - then) / languages
                for now, then in zip((time.perf_counter(), time.process_time()), start, strict=True)
            )
            print(
                f"| {name} | {count} | {np.median(errors):.2g} | {errors.max():.2g} | {wall:.2f} | {cpu:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    typer.run(main)
