"""Batched forward passes that compute shared prefixes once, and logits only where they are needed."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any

import numpy as np
import torch
from transformers import Cache, DynamicCache
from transformers.modeling_outputs import BaseModelOutput

from ppl.errors import InputError
from ppl.lm.backend import Brancher, Request, check_length, luck
from ppl.lm.tokens import Ids

Past = list[tuple[torch.Tensor, torch.Tensor]]  # keys and values for one sequence, layer by layer
Query = tuple[Ids, Ids, int]  # a prompt, the tokens after it, and how many of the last positions to read

_BATCH_TOKENS = 4096
_BATCH_LOGITS = 256
_KEPT_PREFIXES = 5
_KEPT_TOKENS = 32_768  # in the key-value cache of a set of continuations
_WORTH_SHARING = 48  # tokens saved, below which another pass costs more than it gains


class Network:
    at_once = 100_000

    def __init__(self, model: Any, window: int) -> None:
        self.model, self.seq2seq, self.window = model, bool(model.config.is_encoder_decoder), window
        self.vocabulary_size = model.get_output_embeddings().weight.shape[0]
        generation, config = model.generation_config, model.config.get_text_config()
        self._start = tuple(
            t for t in (generation.decoder_start_token_id, generation.forced_bos_token_id) if t is not None
        )
        # Past this length, the position encoding of a whole call changes.
        rope = getattr(config, "rope_parameters", None) or {}
        self._short = (
            rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else window
        )
        # Transformers renamed this argument within version 5.
        self._cache_name = (
            "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        )
        self._prefixes: dict[Ids, Past] = {}  # a call often begins as one of the last few did

    def scores(self, requests: Sequence[Request]) -> list[float]:
        scores = [0.0] * len(requests)
        asked = [i for i, request in enumerate(requests) if request.tokens or request.stops]
        queries = [
            (r.prompt, r.tokens if r.stops else r.tokens[:-1], len(r.tokens) + bool(r.stops))
            for r in map(requests.__getitem__, asked)
        ]
        for index, logits in self.logits(queries) if queries else ():
            _, tokens, temperature, stops = requests[asked[index]]
            table = _log_probabilities(logits, temperature)
            ending = np.logaddexp.reduce(table[-1, list(stops)]) if stops else 0.0
            scores[asked[index]] = float(table[range(len(tokens)), list(tokens)].sum() + ending)
        return scores

    def next_tokens(self, rows: Sequence[tuple[Ids, Ids, float]]) -> np.ndarray:
        table = np.empty((len(rows), self.vocabulary_size))
        for index, logits in self.logits([(prompt, after, 1) for prompt, after, _ in rows]):
            table[index] = _log_probabilities(logits, rows[index][2])[0]
        return table

    def draw(self, rng: np.random.Generator, prompt: Ids, temperature: float, count: int, stops: Ids) -> Ids:
        following, tokens = self._stepper(prompt), tuple[int, ...]()
        while len(tokens) < count and not set(tokens[-1:]) & set(stops):
            tokens += (
                int(np.argmax(_log_probabilities(following([tokens]), temperature)[0] + luck(rng, self))),
            )
        return tokens

    def brancher(self, prompt: Ids) -> Brancher:
        following = self._stepper(prompt)

        def branch(rows: Sequence[Ids], wanted: Sequence[np.ndarray]) -> list[np.ndarray]:
            tables = torch.log_softmax(following(rows).float(), -1).cpu().numpy()
            return [table[ids].astype(float) for table, ids in zip(tables, wanted, strict=True)]

        return branch

    def logits(self, queries: Sequence[Query]) -> Iterator[tuple[int, torch.Tensor]]:
        """Each query's index and its next-token logits, in no fixed order."""
        rows: dict[Query, list[int]] = {}
        for index, (prompt, tokens, count) in enumerate(queries):
            check_length(self, prompt, len(tokens) + self.seq2seq * (len(self._start) - 1))
            rows.setdefault(
                (prompt, tokens, count) if self.seq2seq else ((), prompt + tokens, count), []
            ).append(index)
        for row, logits in (
            self._encoder_decoder(sorted(rows)) if self.seq2seq else self._causal(sorted(rows))
        ):
            yield from ((index, _checked(logits)) for index in rows[row])

    def _causal(self, rows: list[Query]) -> Iterator[tuple[Query, torch.Tensor]]:
        yield from self._finish([row for row in rows if len(row[1]) > self._short], [], 0)
        rows = [row for row in rows if len(row[1]) <= self._short]
        if not rows or not self._shares_prefixes:
            yield from self._finish(rows, [], 0)
            return
        past, depth = self._recalled(prefix := _shared_prefix(rows))
        if len(prefix) - depth > 1 and len(prefix) * len(rows) >= _WORTH_SHARING:
            past, depth = self._extend(past, prefix[depth:]), len(prefix)
            self._keep(prefix, past)
        yield from self._branch(rows, past, depth)

    def _keep(self, prefix: Ids, past: Past) -> None:
        """In place of any that it mostly repeats."""
        others = [
            kept for kept in self._prefixes.items() if 2 * len(_common([prefix, kept[0]])) < len(kept[0])
        ]
        self._prefixes = dict([*others[1 - _KEPT_PREFIXES :], (prefix, past)])

    def _recalled(self, prefix: Ids) -> tuple[Past, int]:
        known, past = max(
            self._prefixes.items(), key=lambda kept: len(_common([prefix, kept[0]])), default=((), [])
        )
        depth = len(_common([prefix, known]))
        return [(k[..., :depth, :], v[..., :depth, :]) for k, v in past] if depth else [], depth

    def _branch(self, rows: list[Query], past: Past, depth: int) -> Iterator[tuple[Query, torch.Tensor]]:
        """Walk down the tree of prefixes wherever that saves work, and batch the rest."""
        loose: list[Query] = []
        pending = [(rows, depth)]
        while pending:
            members, at = pending.pop()
            for _, branch in groupby(members, key=lambda row: row[1][at : at + 1]):
                group = list(branch)
                prefix = _shared_prefix(group)
                if len(group) == 1 or len(prefix) <= at:
                    loose += group
                elif (len(prefix) - depth) * (len(group) - 1) >= _WORTH_SHARING:
                    yield from self._branch(group, self._extend(past, prefix[depth:]), len(prefix))
                else:
                    pending.append((group, len(prefix)))
        yield from self._finish(loose, past, depth)

    def _finish(self, rows: list[Query], past: Past, depth: int) -> Iterator[tuple[Query, torch.Tensor]]:
        for batch in _batches(sorted(rows, key=lambda row: len(row[1]))):
            # Padding is on the right, where no real token attends to it.
            inputs = [tokens[depth:] for _, tokens, _ in batch]
            cache = {self._cache_name: _cache(past, len(batch))} if past else {}
            yield from self._read(batch, inputs, input_ids=self._pad(inputs), use_cache=bool(past), **cache)

    def _encoder_decoder(self, rows: list[Query]) -> Iterator[tuple[Query, torch.Tensor]]:
        for batch in _batches(rows):
            prompts = list(dict.fromkeys(prompt for prompt, _, _ in batch))
            mask = self._pad([(1,) * len(prompt) for prompt in prompts])
            with torch.inference_mode():
                encoded = self.model.get_encoder()(input_ids=self._pad(prompts), attention_mask=mask)[0]
            which = [prompts.index(prompt) for prompt, _, _ in batch]
            inputs = [self._start + tokens for _, tokens, _ in batch]
            yield from self._read(
                batch,
                inputs,
                encoder_outputs=BaseModelOutput(last_hidden_state=encoded[which]),
                attention_mask=mask[which],
                decoder_input_ids=self._pad(inputs),
                use_cache=False,
            )

    def _read(
        self, batch: list[Query], inputs: list[Ids], **arguments: Any
    ) -> Iterator[tuple[Query, torch.Tensor]]:
        counts = [count for _, _, count in batch]
        rows = np.repeat(np.arange(len(batch)), counts).tolist()
        places = [
            p for ids, count in zip(inputs, counts, strict=True) for p in range(len(ids) - count, len(ids))
        ]
        return zip(batch, self._forward(rows, places, **arguments).logits[0].split(counts), strict=True)

    @torch.inference_mode()
    def _forward(self, rows: list[int], places: list[int], **arguments: Any) -> Any:
        """Run the model, with its output layer (half a small model's work) only at some places."""
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, inputs: (inputs[0][rows, places][None],)):
            output = self.model(**arguments)
        if output.logits.shape[:2] != (1, len(rows)):  # the model went round its output layer's `forward`
            output.logits = output.logits[rows, places][None]
        return output

    def _extend(self, past: Past, tokens: Ids) -> Past:
        cache = _cache(past, 1)
        self._forward([], [], input_ids=self._pad([tokens]), use_cache=True, **{self._cache_name: cache})
        return [(layer.keys, layer.values) for layer in cache.layers]  # type: ignore[misc,union-attr]

    @cached_property
    def _shares_prefixes(self) -> bool:
        """Whether a stored prefix gives the logits of a full pass. Recurrent models have no such store."""
        row: Query = ((), tuple(range(10, 16)), 1)
        ((_, whole),) = self._finish([row], [], 0)
        try:
            ((_, resumed),) = self._finish([row], self._extend([], row[1][:4]), 4)
        except Exception:  # each architecture refuses in its own way
            return False
        gap = (whole.float().softmax(-1) - resumed.float().softmax(-1)).abs().sum()
        return bool(gap < (1e-3 if whole.dtype.itemsize > 2 else 0.2))

    def _stepper(self, prompt: Ids) -> Callable[[Sequence[Ids]], torch.Tensor]:
        """From continuations to the next logits. Where each extends one of the last call's, only that token is run."""
        places: dict[Ids, int] = {}
        state: dict[str, Any] = {}

        def following(rows: Sequence[Ids]) -> torch.Tensor:
            check_length(self, prompt, max(map(len, rows)))
            parents = [places.get(row[:-1], -1) if row else -1 for row in rows]
            length, first = len(prompt) + len(rows[0]), list(rows) == [()]
            places.clear()
            if not (self.seq2seq or (self._shares_prefixes and length <= self._short)) or (
                not first
                and (min(parents) < 0 or len(set(map(len, rows))) > 1 or length * len(rows) > _KEPT_TOKENS)
            ):
                found = dict(self.logits([(prompt, row, 1) for row in rows]))
                return torch.cat([found[index] for index in range(len(rows))])
            output = self._begin(prompt, state) if first else self._go_on(rows, parents, state)
            state[self._cache_name] = next(part for part in output.values() if isinstance(part, Cache))
            places.update({row: place for place, row in enumerate(rows)})
            return _checked(output.logits[0])

        return following

    def _begin(self, prompt: Ids, state: dict[str, Any]) -> Any:
        if self.seq2seq:
            inputs = {"input_ids": self._pad([prompt]), "decoder_input_ids": self._pad([self._start])}
            output = self._forward([0], [-1], use_cache=True, **inputs)
            state["encoded"] = output.encoder_last_hidden_state
            return output
        past, depth = self._recalled(prompt[:-1])
        cache = _cache(past, 1)
        output = self._forward(
            [0], [-1], input_ids=self._pad([prompt[depth:]]), use_cache=True, **{self._cache_name: cache}
        )
        self._keep(prompt, [(layer.keys, layer.values) for layer in cache.layers])  # type: ignore[misc,union-attr]
        return output

    def _go_on(self, rows: Sequence[Ids], parents: list[int], state: dict[str, Any]) -> Any:
        cache, last, count = state[self._cache_name], self._pad([row[-1:] for row in rows]), len(rows)
        cache.reorder_cache(torch.tensor(parents))
        inputs = {"decoder_input_ids" if self.seq2seq else "input_ids": last, self._cache_name: cache}
        if self.seq2seq:
            inputs["encoder_outputs"] = BaseModelOutput(
                last_hidden_state=state["encoded"].expand(count, -1, -1)
            )
        return self._forward(list(range(count)), [0] * count, use_cache=True, **inputs)

    def _pad(self, rows: Sequence[Ids]) -> torch.Tensor:
        width = max(map(len, rows))
        return torch.tensor([row + (0,) * (width - len(row)) for row in rows], device=self.model.device)


def _checked(logits: torch.Tensor) -> torch.Tensor:
    if logits.isnan().any():
        raise InputError("the language model gave NaN; load it with a wider dtype")
    return logits


def _log_probabilities(logits: torch.Tensor, temperature: float) -> np.ndarray:
    return torch.log_softmax(logits.to("cpu", torch.float64) / temperature, -1).numpy()


def _shared_prefix(rows: list[Query]) -> Ids:
    """The tokens that the rows share before any position that is to be read."""
    return _common([tokens[: len(tokens) - count] for _, tokens, count in rows])


def _common(rows: list[Ids]) -> Ids:
    pairs = zip(min(rows), max(rows), strict=False)
    return tuple(token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _cache(past: Past, copies: int) -> DynamicCache:
    cache = DynamicCache()
    for layer, (keys, values) in enumerate(past):
        cache.update(keys.expand(copies, -1, -1, -1), values.expand(copies, -1, -1, -1), layer)
    return cache


def _batches(rows: list[Query]) -> Iterator[list[Query]]:
    batch: list[Query] = []
    width = positions = 0
    for row in rows:
        length = len(row[0]) + len(row[1])
        if batch and (
            max(width, length) * (len(batch) + 1) > _BATCH_TOKENS or positions + row[2] > _BATCH_LOGITS
        ):
            yield batch
            batch, width, positions = [], 0, 0
        batch.append(row)
        width, positions = max(width, length), positions + row[2]
    if batch:
        yield batch
