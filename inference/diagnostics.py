"""Whether chains have mixed: effective sample sizes, split R-hats, and warnings by address."""

from typing import Any

import numpy as np
from numpyro import diagnostics

MAX_R_HAT, MIN_ESS = 1.05, 100
_BATCHES = 8


def mixing(values: np.ndarray) -> tuple[float, float]:
    """The ESS and split R-hat of one element's draws, over those in which it exists."""
    chains = [chain for chain in (row[~np.isnan(row)] for row in values) if len(chain) >= 4]
    if not chains:
        return np.nan, np.nan
    values = np.stack([chain[: min(map(len, chains))] for chain in chains])
    if not 0 < np.ptp(values) < np.inf:
        return np.nan, np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        ess, r_hat = diagnostics.effective_sample_size(values), diagnostics.split_gelman_rubin(values)
    # Draws that alternate can make the estimate huge or negative, so it is capped as in Stan.
    most = values.size * np.log10(values.size)
    return float(ess if 0 < ess < most else most), float(r_hat)


def problems(draws: dict[str, Any], must_move: dict[str, Any]) -> list[str]:
    """What is wrong with the chains. `must_move` flags the elements that are latent and continuous."""
    lines, moved, stuck = [], np.False_, []
    for name, values in draws.items():
        values = np.asarray(values)
        if values.dtype.kind not in "biuf" or not values.size or values.shape[1] < 2 * _BATCHES:
            moved |= np.True_
            continue
        columns = np.ascontiguousarray(values.reshape(*values.shape[:2], -1).transpose(2, 0, 1))
        still = (columns == columns[..., :1]).all(-1)
        moved = moved | ~(still | np.isnan(columns).all(-1)).all(0)
        if (still.any(1) & np.ravel(must_move.get(name, False))).any():
            stuck.append(name)
        elif worst := _worst(columns[~still.all(1) | (np.ptp(columns[..., 0].astype(float), 1) > 0)]):
            lines.append(f"{name!r} has {worst}")
    if not np.all(moved) or stuck:
        stuck = stuck if np.all(moved) else list(draws)
        return [
            f"a chain never moved at {', '.join(map(repr, stuck[:8]))}" + ", ..." * (len(stuck) > 8)
        ] * bool(stuck)
    return [f"the chains have not mixed: {'; '.join(lines[:8])}. Run longer, or use other moves"] * bool(
        lines
    )


def _worst(columns: np.ndarray) -> str | None:
    """Batch means, which cost one pass, pick the elements that deserve the full estimates."""
    if not len(columns):
        return None
    count, chains, length = columns.shape
    batches = columns[..., : length - length % _BATCHES].reshape(count, chains, _BATCHES, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        means, spread = batches.mean(-1, dtype=float), columns.reshape(count, -1).var(1, dtype=float)
        ess = chains * _BATCHES * spread / means.var((1, 2))
        apart = means.reshape(count, 2 * chains, -1).mean(-1).var(1, ddof=1) / spread
        r_hat = np.sqrt(1 / np.maximum(1 - apart, 0))
    rough = np.nan_to_num(np.maximum((r_hat - 1) / (MAX_R_HAT - 1), 3 * MIN_ESS / ess), nan=1.0)
    for index in np.argsort(-rough, kind="stable")[:3]:
        if rough[index] >= 1:
            if r_hat[index] > 1.2:
                return (
                    f"an R-hat of {diagnostics.split_gelman_rubin(columns[index].astype(float)):.2f}"
                    if r_hat[index] < 1e3
                    else "chains stuck apart"
                )
            ess, exact = mixing(columns[index].astype(float))
            if exact > MAX_R_HAT or ess < MIN_ESS:
                return f"an R-hat of {exact:.2f} and an ESS of {ess:.0f}"
    return None
