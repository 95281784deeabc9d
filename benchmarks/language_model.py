"""A 100-particle filter with a language-model likelihood, against scoring row by row with transformers.

python -m benchmarks.language_model [MODEL]
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from ppl import Host, gen, sample
from ppl.inference import filter_start, filter_step
from ppl.lm import LanguageModel

PARTICLES = 100
PLACES = ["harbour", "market", "forest", "station", "library", "beach", "farm", "castle"]
WEATHER = ["sunny", "rainy", "snowy", "foggy", "windy", "hot"]
POSTCARDS = [" We bought fresh fish.", " My boots are soaked.", " The train was late.", " I read all day."]


def prompt(place, weather):
    return (
        "A traveller keeps moving from town to town, and every evening she writes one short postcard home. "
        f"Today she was at the {PLACES[place]} and the weather was {WEATHER[weather]}. She wrote:"
    )


def run_filter(likelihood):
    @gen
    def day(place):
        place = sample("place", dist.Categorical(jnp.where(jnp.arange(len(PLACES)) == place, 0.3, 0.1)))
        weather = sample("weather", dist.DiscreteUniform(0, len(WEATHER) - 1))
        sample("postcard", likelihood(place, weather))
        return place, place

    def run():
        state = filter_start(jnp.int32(0), PARTICLES)
        for postcard in jnp.arange(len(POSTCARDS)):
            state = filter_step(jax.random.key(0), day, state, (), {"postcard": postcard})
        return float(state.log_evidence)

    return run


def timed(function):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function()
    return time.perf_counter() - wall, time.process_time() - cpu, result


def main(name="distilbert/distilgpt2"):
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(name, dtype="float32"),
        AutoTokenizer.from_pretrained(name),
    )

    @torch.inference_mode()
    def one_row(postcard, place, weather):
        text = POSTCARDS[postcard]
        context, ids = (
            tokenizer.encode(prompt(place, weather)),
            tokenizer.encode(text, add_special_tokens=False),
        )
        logits = model(torch.tensor([context + ids])).logits[0, len(context) - 1 : -1]
        return float(logits.log_softmax(-1)[range(len(ids)), ids].sum())

    # Each particle passes a number of its own, so that the host merges no rows.
    rows = Host(lambda cards, places, weathers, _: list(map(one_row, cards, places, weathers)), cache_size=0)
    lm = LanguageModel(name)
    one_row(0, 0, 0), lm.score("Warm", " up")
    ours = run_filter(
        lambda place, weather: lm.text(prompt, place, weather, complete=False, indexing=POSTCARDS)
    )
    baseline = run_filter(lambda place, weather: rows.given(place, weather, sample("row", dist.Uniform())))
    results = {"row by row": timed(baseline), "hearsay, cold": timed(ours), "hearsay, again": timed(ours)}
    print(f"{'':16}{'seconds':>9}{'CPU s':>9}{'speed-up':>10}{'log evidence':>14}")
    for label, (wall, cpu, evidence) in results.items():
        print(f"{label:16}{wall:9.2f}{cpu:9.2f}{results['row by row'][0] / wall:10.1f}{evidence:14.3f}")
    np.testing.assert_allclose(results["hearsay, cold"][2], results["row by row"][2], atol=0.01)


if __name__ == "__main__":
    main(*sys.argv[1:])
