"""Whether chains have mixed: effective sample sizes, split R-hats, and warnings by address."""

from typing import Any

import numpy as np
from numpyro import diagnostics

MAX_R_HAT, MIN_ESS = 1.05, 100
_BATCHES = 8


def mixing(values: np.ndarray) -> tuple[float, float]:
    """The ESS and split R-hat of one element's draws, over those in which it exists."""
    values = _existing(values)
    if not values.size or not 0 < np.ptp(values) < np.inf:
        return np.nan, np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        ess = diagnostics.effective_sample_size(values)
    # Draws that alternate can make the estimate huge or negative, so it is capped as in Stan.
    most = values.size * np.log10(values.size)
    return float(ess if 0 < ess < most else most), _split_r_hat(values)


def _existing(values: np.ndarray) -> np.ndarray:
    """The chains with at least four draws that are not NaN, cut to one length."""
    if values.shape[1] >= 4 and not np.isnan(values).any():
        return values
    chains = [chain for chain in (row[~np.isnan(row)] for row in values) if len(chain) >= 4]
    length = min(map(len, chains), default=0)
    return np.array([chain[:length] for chain in chains], ndmin=2)


def problems(draws: dict[str, Any], must_move: dict[str, Any]) -> list[str]:
    """What is wrong with the chains. `must_move` flags the elements that are latent and continuous."""
    lines, stuck = [], []
    moved: Any = np.False_
    for name, values in draws.items():
        values = np.asarray(values)
        if values.dtype.kind not in "biuf" or not values.size or values.shape[1] < 2 * _BATCHES:
            moved |= np.True_
            continue
        columns = np.ascontiguousarray(values.reshape(*values.shape[:2], -1).transpose(2, 0, 1))
        still = (columns == columns[..., :1]).all(-1)
        moved = moved | ~(still | np.isnan(columns).all(-1)).all(0)
        varies = ~still.all(1) | (columns[..., 0] != columns[:, :1, 0]).any(1)
        if (still.any(1) & np.ravel(must_move.get(name, False))).any():
            stuck.append(name)
        elif varies.any() and (worst := _worst(columns[varies])):
            lines.append(f"{name!r} has {worst}")
    if stuck := stuck if np.all(moved) else list(draws):
        return [f"a chain never moved at {_some(list(map(repr, stuck)))}"]
    return [f"the chains have not mixed: {_some(lines)}. Run longer, or use other moves"] if lines else []


def _some(items: list[str]) -> str:
    return ", ".join(items[:8]) + (f" and {len(items) - 8} more" if len(items) > 8 else "")


def _worst(columns: np.ndarray) -> str | None:
    """Batch means, which cost one pass, pick the elements that deserve the full estimates."""
    count, chains, length = columns.shape
    batches = columns[..., : length - length % _BATCHES].reshape(count, chains, _BATCHES, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        means, spread = batches.mean(-1, dtype=float), columns.reshape(count, -1).var(1, dtype=float)
        ess = chains * _BATCHES * spread / means.var((1, 2))
        apart = means.reshape(count, 2 * chains, -1).mean(-1).var(1, ddof=1) / spread
        r_hat = np.sqrt(1 / np.maximum(1 - apart, 0))
    doubt = np.nan_to_num(np.maximum((r_hat - 1) / (MAX_R_HAT - 1), 3 * MIN_ESS / ess), nan=1.0)
    for index in np.argsort(-doubt, kind="stable")[: min(3, np.sum(doubt >= 1))]:
        values = _existing(columns[index].astype(float))
        if values.size and (exact := _split_r_hat(values)) > MAX_R_HAT:
            return f"an R-hat of {exact:.3g}"
        if (size := mixing(values)[0]) < MIN_ESS:
            return f"an ESS of {size:.0f}"
    return None


def _split_r_hat(values: np.ndarray) -> float:
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(diagnostics.split_gelman_rubin(values))
