"""The data of the bundled tasks and their exact answers, in NumPy alone, so that any peer can read them."""

import numpy as np

# filter: x[t] ~ N(DECAY * x[t - 1], 1) from x[-1] = 0, and y[t] ~ N(x[t], NOISE).
DECAY, NOISE = 0.9, 0.5
# tempering: x ~ N(0, PRIOR_SCALE) in two dimensions, with a likelihood that has modes at -MODE and MODE.
PRIOR_SCALE, MODE, MODE_SCALE, MODE_WEIGHTS = 5.0, 3.0, 0.5, (0.3, 0.7)
WALK_SCALE, WALKS_PER_POWER = 0.5, 5
# single-site: a hidden Markov model that starts from state 0.
STATES = 4
TRANSITION = 0.1 + 0.6 * np.eye(STATES)
EMISSION = 0.15 + 0.4 * np.eye(STATES)
# trans-dimensional: a polynomial with 1 to MAX_TERMS coefficients, each N(0, 1), seen through N(0, NOISE).
MAX_TERMS, BIRTH_SCALE, TERM_WALK_SCALE = 5, 0.7, 0.2


def log_normal(x: np.ndarray | float, mean: np.ndarray | float, variance: float) -> np.ndarray:
    return np.asarray(-0.5 * (np.log(2 * np.pi * variance) + (x - mean) ** 2 / variance))


def linear_gaussian_series(length: int) -> np.ndarray:
    random, state, series = np.random.default_rng(0), 0.0, []
    for _ in range(length):
        state = DECAY * state + random.normal()
        series.append(state + NOISE * random.normal())
    return np.array(series, np.float32)


def kalman(series: np.ndarray) -> tuple[float, np.ndarray]:
    """The log evidence, and each state's mean given the observations so far."""
    mean, variance, evidence, means = 0.0, 0.0, 0.0, []
    for y in series.tolist():
        mean, variance = DECAY * mean, DECAY**2 * variance + 1
        evidence += float(log_normal(y, mean, variance + NOISE**2))
        gain = variance / (variance + NOISE**2)
        mean, variance = mean + gain * (y - mean), (1 - gain) * variance
        means.append(mean)
    return evidence, np.array(means)


def powers(count: int) -> np.ndarray:
    return (np.arange(1, count + 1) / count) ** 3


def two_modes_evidence() -> float:
    return float(2 * log_normal(MODE, 0.0, PRIOR_SCALE**2 + MODE_SCALE**2))


def hidden_markov_series(length: int) -> np.ndarray:
    random, state, series = np.random.default_rng(0), 0, []
    for _ in range(length):
        state = random.choice(STATES, p=TRANSITION[state])
        series.append(random.choice(STATES, p=EMISSION[state]))
    return np.array(series, np.int32)


def forward_backward(series: np.ndarray) -> np.ndarray:
    """Each state's posterior marginal."""
    belief, forward = np.eye(STATES)[0], []
    for y in series:
        belief = belief @ TRANSITION * EMISSION[:, y]
        forward.append(belief := belief / belief.sum())
    future, marginals = np.ones(STATES), []
    for y, belief in zip(series[::-1], forward[::-1], strict=True):
        marginals.append(belief * future / (belief @ future))
        future = TRANSITION @ (EMISSION[:, y] * future / future.sum())
    return np.array(marginals[::-1])


def polynomial_data() -> tuple[np.ndarray, np.ndarray]:
    """The design matrix and the observations."""
    design = np.vander(np.linspace(-1, 1, 12), MAX_TERMS, increasing=True)
    ys = design[:, :3] @ [0.5, -1.0, 0.8] + NOISE * np.random.default_rng(0).normal(size=len(design))
    return design.astype(np.float32), ys.astype(np.float32)


def posterior_of_terms(design: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """The probability of each number of coefficients, with the coefficients integrated out."""
    logs = []
    for count in range(1, MAX_TERMS + 1):
        covariance = design[:, :count] @ design[:, :count].T + NOISE**2 * np.eye(len(ys))
        logs.append(-0.5 * (np.linalg.slogdet(covariance)[1] + ys @ np.linalg.solve(covariance, ys)))
    odds = np.exp(np.array(logs) - max(logs))
    return odds / odds.sum()
