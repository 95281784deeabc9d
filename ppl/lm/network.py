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
from ppl.lm.tokens import Ids

Past = list[tuple[torch.Tensor, torch.Tensor]]  # keys and values for one sequence, layer by layer
Query = tuple[Ids, Ids, int]  # a prompt, the tokens after it, and how many of the last positions to read

_BATCH_TOKENS = 4096
_BATCH_LOGITS = 256
_WORTH_SHARING = 48  # tokens saved, below which another pass costs more than it gains


class Network:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.seq2seq = model, bool(model.config.is_encoder_decoder)
        config = model.config.get_text_config()
        self.window = getattr(config, "max_position_embeddings", None) or tokenizer.model_max_length
        self.vocabulary_size = model.get_output_embeddings().weight.shape[0]
        ends = np.ravel([model.generation_config.eos_token_id]).tolist()
        self.end_ids = tuple(dict.fromkeys(t for t in [tokenizer.eos_token_id, *ends] if t is not None))
        # Transformers renamed this argument within version 5.
        self._cache_name = (
            "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        )
        self._latest: tuple[Ids, Past] = (), []  # the next call often begins as this one did

    def check_length(self, prompt: Ids, following: int) -> None:
        length = max(len(prompt), following) if self.seq2seq else len(prompt) + following
        if length > self.window:
            raise InputError(
                f"the text needs {length:,} tokens, but the model's context window has {self.window:,}"
            )

    def logits(self, queries: Sequence[Query]) -> Iterator[tuple[int, torch.Tensor]]:
        """Each query's index and its next-token logits, in no fixed order."""
        rows: dict[Query, list[int]] = {}
        for index, (prompt, tokens, count) in enumerate(queries):
            self.check_length(prompt, len(tokens))
            rows.setdefault(
                (prompt, tokens, count) if self.seq2seq else ((), prompt + tokens, count), []
            ).append(index)
        for row, logits in (
            self._encoder_decoder(sorted(rows)) if self.seq2seq else self._causal(sorted(rows))
        ):
            if logits.isnan().any():
                raise InputError("the language model gave NaN; load it with a wider dtype")
            yield from ((index, logits) for index in rows[row])

    def _causal(self, rows: list[Query]) -> Iterator[tuple[Query, torch.Tensor]]:
        if not self._shares_prefixes:
            return self._finish(rows, [], 0)
        prefix, (known, past) = _shared_prefix(rows), self._latest
        depth = len(_common([prefix, known]))
        past = [(k[..., :depth, :], v[..., :depth, :]) for k, v in past] if depth else []
        if len(prefix) - depth > 1 and len(prefix) * len(rows) >= _WORTH_SHARING:
            past, depth = self._extend(past, prefix[depth:]), len(prefix)
            self._latest = prefix, past
        return self._branch(rows, past, depth)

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
            inputs = [
                (self.model.generation_config.decoder_start_token_id, *tokens) for _, tokens, _ in batch
            ]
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

    def continuation(self, prompt: Ids) -> Callable[[Ids], torch.Tensor]:
        """A function from the tokens drawn so far, one more at each call, to the next logits."""
        state: dict[str, Any] = {}

        def logits(tokens: Ids) -> torch.Tensor:
            if self.seq2seq:
                last = tokens[-1:] or (self.model.generation_config.decoder_start_token_id,)
                fresh = {"decoder_input_ids": self._pad([last])} | (
                    {} if state else {"input_ids": self._pad([prompt])}
                )
            else:
                fresh = {"input_ids": self._pad([tokens[-1:] if state else prompt + tokens])}
            output = self._forward([0], [-1], use_cache=True, **fresh, **state)
            if self.seq2seq or self._shares_prefixes:
                state[self._cache_name] = next(part for part in output.values() if isinstance(part, Cache))
            if self.seq2seq:
                state["encoder_outputs"] = BaseModelOutput(last_hidden_state=output.encoder_last_hidden_state)
            return output.logits[0]

        return logits

    def _pad(self, rows: Sequence[Ids]) -> torch.Tensor:
        width = max(map(len, rows))
        return torch.tensor([row + (0,) * (width - len(row)) for row in rows], device=self.model.device)


def log_probabilities(logits: torch.Tensor, temperature: float) -> np.ndarray:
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
