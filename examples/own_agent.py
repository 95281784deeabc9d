"""Change the agent's inference, its exploration rule and its planner."""

from ppl.models.vgdl import Action, Inference, learn, load_game


def bold(probe):
    """Whatever may teach most comes first, however far away or dangerous."""
    return probe.lesson


def hasty(learner):
    """The key that seems best just now, and every tenth time one at random."""
    if learner.rng.random() < 0.1:
        return Action(learner.rng.integers(len(Action)))
    return Action(learner.key_probabilities().argmax())


for changes in ({"inference": Inference(moves=4, period=40)}, {"exploration": bold}, {"planner": hasty}):
    result = learn(load_game("vault"), max_frames=300, lives=5, **changes)
    print(f"Another {next(iter(changes))}: {result.levels_won} levels won in {result.frames} frames")
