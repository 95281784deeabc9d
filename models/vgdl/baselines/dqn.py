"""Double deep Q-learning: trial and error, with no theory of the game."""

import itertools
from collections import deque
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ppl.errors import InputError

from ..engine.observation import Observation
from ..rules.grid import Action
from .retina import NUM_FEATURES, Retina

try:
    import optax
except ImportError:
    raise InputError("the DQN baseline needs the `rl` extra: pip install 'hearsay-ppl[rl]'") from None

WIDTHS = (NUM_FEATURES, 64, 64, len(Action))
DISCOUNT, BATCH, MEMORY = 0.95, 32, 20_000
# In key presses. The schedule is short, to give the network a chance within a few lives.
WARM_UP, LEARN_EVERY, SYNC_EVERY, EXPLORE_FOR = 64, 2, 100, 2000
LEAST_EXPLORATION = 0.05

Network = list[tuple[Any, Any]]
_optimiser = optax.chain(optax.clip_by_global_norm(10.0), optax.adam(5e-4))


class Transition(NamedTuple):
    seen: Any
    action: Any
    reward: Any
    discount: Any  # 0 where the game ended; a cut-off is not the game's doing
    seen_next: Any


@jax.jit
def q_values(network: Network, seen: jax.Array) -> jax.Array:
    activity = seen.astype(np.float32)
    for weights, bias in network[:-1]:
        activity = jax.nn.relu(activity @ weights + bias)
    return activity @ network[-1][0] + network[-1][1]


def targets(online: Network, target: Network, batch: Transition) -> jax.Array:
    """The online network picks the next action, and the target network values it."""
    best = q_values(online, batch.seen_next).argmax(axis=-1)
    return batch.reward + batch.discount * q_values(target, batch.seen_next)[jnp.arange(len(best)), best]


@jax.jit
def _update(online: Network, target: Network, moments: Any, batch: Transition) -> tuple[Network, Any]:
    wanted = targets(online, target, batch)

    def loss(network: Network) -> jax.Array:
        return optax.huber_loss(q_values(network, batch.seen)[jnp.arange(BATCH), batch.action], wanted).mean()

    steps, moments = _optimiser.update(jax.grad(loss)(online), moments)
    return optax.apply_updates(online, steps), moments


class DoubleDQN:
    """Its reward is the sign of each change in score, with 1 more for a win and 1 less for a loss."""

    goal = "raise the expected reward"

    def __init__(self, seed: int = 0) -> None:
        self._rng, self._retina = np.random.default_rng([seed % 2**32, 4]), Retina()
        self._online: Network = [
            (
                jnp.asarray(self._rng.normal(0, inputs**-0.5, (inputs, outputs)), np.float32),
                jnp.zeros(outputs),
            )
            for inputs, outputs in itertools.pairwise(WIDTHS)
        ]
        self._target, self._moments = self._online, _optimiser.init(self._online)
        self._memory: deque[Transition] = deque(maxlen=MEMORY)
        self._presses = 0

    def begin(self, observation: Observation) -> None:
        self._observation, self._reward = observation, 0.0
        self._pressed: tuple[np.ndarray, int] | None = None

    def act(self) -> Action:
        seen = self._retina(self._observation)
        self._remember(seen, DISCOUNT)
        if self._rng.random() < max(1 - self._presses / EXPLORE_FOR, LEAST_EXPLORATION):
            action = int(self._rng.integers(len(Action)))
        else:
            action = int(np.asarray(q_values(self._online, seen)).argmax())
        self._pressed = seen, action
        return Action(action)

    def observe(self, action: Action, observation: Observation) -> None:
        self._observation = observation
        self._reward += float(np.sign(observation.reward)) + observation.won - observation.lost
        if observation.over:
            self._remember(self._retina(observation), DISCOUNT * observation.cut_off)

    def _remember(self, seen: np.ndarray, discount: float) -> None:
        if self._pressed is None:
            return
        self._memory.append(Transition(*self._pressed, self._reward, discount, seen))
        self._pressed, self._reward, self._presses = None, 0.0, self._presses + 1
        if self._presses >= WARM_UP and self._presses % LEARN_EVERY == 0:
            rows = [self._memory[index] for index in self._rng.integers(len(self._memory), size=BATCH)]
            batch = Transition(*map(np.array, zip(*rows, strict=True)))
            self._online, self._moments = _update(self._online, self._target, self._moments, batch)
        if self._presses % SYNC_EVERY == 0:
            self._target = self._online
