"""Where is she going? A map of your own, a prior, and an everyday description."""

from pathlib import Path

from ppl.models.gstp import infer_goal, load_grid

PLACES = ["the bakery", "the library", "the station"]

town = load_grid(Path(__file__).with_name("town.txt")).with_prior([1, 1, 2])
result = infer_goal("She went one block left, then up a couple, no wait, four", town)

for phrase, beliefs in zip(result.phrases, result.history[1:], strict=True):
    print(f"{phrase:12}", beliefs.round(3))
print("most likely:", PLACES[result.posterior.argmax()])
