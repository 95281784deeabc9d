"""Fitting one of the listener's networks, in PyTorch, whose LSTM is several times faster on a CPU than a scan."""

import sys
from collections.abc import Iterator

import numpy as np
import torch
from torch.nn import functional

from ..listening.network import (
    EMBEDDING,
    HIDDEN,
    LAYERS,
    REACH,
    READ_OUTS,
    STATE,
    Batch,
    Logits,
    Weights,
    claim_logits,
    link_logits,
)
from .lessons import BATCH, Lesson


class Network:
    def __init__(self, vocabulary_size: int, seed: int) -> None:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            self.lstm = torch.nn.LSTM(EMBEDDING, STATE, LAYERS, batch_first=True, bidirectional=True)
            own = {name: torch.randn(shape) / shape[0] ** 0.5 for name, shape in READ_OUTS.items()}
            own["embedding"] = 0.5 * torch.randn(vocabulary_size, EMBEDDING)
        for name, (_, width) in READ_OUTS.items():
            own[f"{name}_bias"] = torch.full((width,), -3.0 * (name in Logits._fields))
        own["offset"] = torch.zeros(2 * REACH + 1, HIDDEN)
        self.weights = {name: tensor.requires_grad_() for name, tensor in own.items()}
        self.weights |= dict(self.lstm.named_parameters())

    def resume(self, earlier: Weights, rows: dict[int, int]) -> None:
        """Take over earlier weights. `rows` gives the earlier place of each stem that had one."""
        with torch.no_grad():
            for name, tensor in self.weights.items():
                if name == "embedding":
                    tensor[list(rows)] = torch.as_tensor(earlier[name][list(rows.values())])
                else:
                    tensor.copy_(torch.as_tensor(earlier[name]))

    def states_of(self, batch: Batch) -> torch.Tensor:
        return self.lstm(functional.embedding(torch.as_tensor(batch.words), self.weights["embedding"]))[0]

    def arrays(self) -> Weights:
        return {name: tensor.detach().numpy() for name, tensor in self.weights.items()}


def _loss(network: Network, lesson: Lesson, halved: bool) -> torch.Tensor:
    """A claim about a colour is heard if it is heard at any mention of it."""
    batch, naming, labels, stops, links = lesson
    with torch.autocast("cpu", torch.bfloat16, enabled=halved):
        states = network.states_of(batch).float()
    general, unary, binary = claim_logits(network.weights, batch, states, torch)
    at_stops = link_logits(network.weights, states[np.arange(BATCH)[:, None], stops])
    away = torch.as_tensor(np.where(naming, 0, -60).astype(np.float32))
    unary = (unary[:, None] + away[..., None]).max(2).values
    binary = (binary[:, None] + away[..., None, None]).max(2).values
    binary = (binary[:, :, None] + away[:, None, :, :, None]).max(3).values
    misheard = sum(
        functional.binary_cross_entropy_with_logits(logit, torch.as_tensor(label).float(), reduction="sum")
        for logit, label in zip((general, unary, binary), labels, strict=True)
    )
    return (misheard - (torch.as_tensor(links) * at_stops.log_softmax(-1)).sum()) / BATCH


def fit(network: Network, lessons: Iterator[Lesson], steps: int, rate: float, halved: bool) -> Weights:
    """`halved` runs the LSTM in bfloat16, which is faster only where the processor has it."""
    losses = []
    optimiser = torch.optim.AdamW(network.weights.values(), rate, (0.9, 0.98), weight_decay=0.02, fused=True)
    for step in range(steps):
        optimiser.zero_grad()
        (loss := _loss(network, next(lessons), halved)).backward()
        torch.nn.utils.clip_grad_norm_(network.weights.values(), 1.0)
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 100, 1.002 - step / steps)
        optimiser.step()
        losses.append(loss.item())
        if step % 500 == 499:
            print(f"step {step + 1}: loss {np.mean(losses[-500:]):.3f}", file=sys.stderr)
    return network.arrays()
