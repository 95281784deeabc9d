"""The requests that llama.cpp, vLLM and Ollama understand, and finding out which of them answers."""

import itertools
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from ppl.errors import InputError
from ppl.lm.backend import Brancher, Request
from ppl.lm.client import Client
from ppl.lm.served import FEW, Served
from ppl.lm.tokens import Ids, Tokens

_BATCH = 16  # prompts in one request to vLLM


def connect(address: str, name: str, tokens: Tokens, vocabulary_size: int, window: int) -> Served:
    client = Client(address)
    listing = client.offers("/v1/models") or {}
    served: Served
    if "default_generation_settings" in (properties := client.offers("/props") or {}):
        served = LlamaCpp(client, tokens, vocabulary_size)
    else:
        served = (Ollama if "version" in (client.offers("/api/version") or {}) else Vllm)(
            client, tokens, vocabulary_size
        )
    try:
        models = listing["data"]
        wanted = PurePath(name).name.lower()
        named = [
            m for m in models if wanted in (PurePath(m.get(k) or "").name.lower() for k in ("id", "root"))
        ]
        if len(models) != 1 and not named:
            raise InputError(
                f"{served} has no model {name!r}; it has {', '.join(repr(m['id']) for m in models)}"
            )
        model = (named or models)[0]
        served.name, details = model["id"], model.get("meta") or {}
        own = properties.get("default_generation_settings", {}).get("n_ctx") or model.get("max_model_len")
        served.window, served.vocabulary_size = (
            int(own or window),
            int(details.get("n_vocab", vocabulary_size)),
        )
        source = PurePath(properties.get("model_path") or model.get("root") or model["id"]).name
        served.version = f"{served.kind} {source} {details.get('size', '')}".strip()
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"{client.address} does not list its models as llama.cpp, vLLM and Ollama do"
        ) from None
    served.prove()
    return served


class LlamaCpp(Served):
    """It ignores `echo`, so a grammar of token ids makes it say the text, and it reports the odds before that."""

    kind = "llama.cpp"

    def tokenize(self, text: str) -> Ids:
        return tuple(self.client.call("/tokenize", {"content": text, "add_special": False})["tokens"])

    def _say(self, prompt: Ids, tokens: Ids, listed: int = 1) -> list[dict[str, Any]]:
        body: dict[str, Any] = {
            "prompt": prompt,
            "n_predict": len(tokens),
            "n_probs": listed,
            "temperature": 0,
        }
        body |= {"post_sampling_probs": False, "cache_prompt": True, "stop": []}
        if len(tokens) == 1:  # a grammar cannot ask for an end token
            body["logit_bias"] = [[tokens[0], 1000]]
        else:
            body["grammar"] = "root ::= " + " ".join(f"<[{token}]>" for token in tokens)
        answer = self.client.call("/completion", body)
        said = answer["completion_probabilities"]
        if answer.get("truncated") or tuple(entry["id"] for entry in said) != tokens:
            raise ValueError
        return said

    def likeliest(self, prompt: Ids, count: int) -> dict[int, float]:
        (said,) = self._say(prompt, self.tokens.encode("a")[-1:], count)
        return {entry["id"]: float(entry["logprob"]) for entry in said["top_logprobs"]}

    def _is_reported(self, token: int) -> bool:
        """It reports no odds for a token that is part of a character."""
        spelling = self.tokens.spellings[token] if token < len(self.tokens.spellings) else b""
        return spelling.decode(errors="ignore").encode() == spelling

    def given(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[float]:
        def score(pair: tuple[Ids, Ids]) -> float:
            prompt, total = pair[0], 0.0
            for reported, group in itertools.groupby(pair[1], self._is_reported):
                for run in [tuple(group)] if reported else [(token,) for token in group]:
                    total += (
                        sum(e["logprob"] for e in self._say(prompt, run))
                        if reported
                        else look_up(prompt, *run)
                    )
                    prompt += run
            return total

        def look_up(prompt: Ids, token: int) -> float:
            listed = self.likeliest(prompt, 1024)
            return (listed if token in listed else self.likeliest(prompt, self.vocabulary_size))[token]

        return self.each(score, pairs)


class Vllm(Served):
    kind = "vLLM"

    def tokenize(self, text: str) -> Ids:
        return tuple(
            self.client.call("/tokenize", {"model": self.name, "prompt": text, "add_special_tokens": False})[
                "tokens"
            ]
        )

    def _complete(self, prompts: Sequence[Ids], **options: Any) -> list[dict[str, Any]]:
        # A model's own generation_config.json sets the defaults, so each filter is switched off by name.
        body = {"model": self.name, "prompt": prompts, "return_tokens_as_token_ids": True, "temperature": 1.0}
        body |= {"top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
        choices = self.client.call("/v1/completions", body | options)["choices"]
        by_index = {choice["index"]: choice["logprobs"] for choice in choices}
        return [by_index[index] for index in range(len(prompts))]

    def given(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[float]:
        def score(batch: Sequence[tuple[Ids, Ids]]) -> list[float]:
            echoes = self._complete(
                [prompt + tokens for prompt, tokens in batch], echo=True, logprobs=1, max_tokens=0
            )
            if [tuple(map(_id, echo["tokens"])) for echo in echoes] != [
                prompt + tokens for prompt, tokens in batch
            ]:
                raise ValueError
            return [
                float(sum(e["token_logprobs"][len(prompt) :]))
                for e, (prompt, _) in zip(echoes, batch, strict=True)
            ]

        batches = [pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH)]
        return [own for scores in self.each(score, batches) for own in scores]

    def likeliest(self, prompt: Ids, count: int) -> dict[int, float]:
        (answer,) = self._complete([prompt], logprobs=count, max_tokens=1, temperature=0.0)
        return {_id(token): float(score) for token, score in answer["top_logprobs"][0].items()}

    def draw_there(self, seed: int, prompt: Ids, temperature: float, count: int, stops: Ids) -> Ids:
        options = {"temperature": temperature, "seed": seed, "max_tokens": count, "stop_token_ids": stops}
        return tuple(map(_id, self._complete([prompt], logprobs=0, **options)[0]["tokens"])) if count else ()


def _id(token: str) -> int:
    return int(token.split("token_id:")[1])


class Ollama(Served):
    """It can only go on from a text."""

    kind, has_tables = "Ollama", False

    def prove(self) -> None:
        pass

    def _cannot(self, wish: str) -> InputError:
        return InputError(
            f"{self} cannot give {wish}: it scores no given text, and lists at most {FEW} next tokens."
            " Only `sample` works through it; serve the model with llama.cpp or vLLM"
        )

    def scores(self, requests: Sequence[Request]) -> list[float]:
        raise self._cannot("score, score_answers, or a text or choice site")

    def next_tokens(self, rows: Sequence[tuple[Ids, Ids, float]]) -> np.ndarray:
        raise self._cannot("next_token, or a token site")

    def brancher(self, prompt: Ids) -> Brancher:
        raise self._cannot("steer")

    def text_after(self, seed: int, prompt: Ids, temperature: float, count: int, stop: str | None) -> str:
        options = {
            "seed": seed,
            "temperature": temperature,
            "num_predict": count,
            "stop": [stop] if stop else [],
        }
        options |= {
            "top_k": 0,
            "top_p": 1.0,
            "min_p": 0.0,
            "repeat_penalty": 1.0,
            "num_ctx": len(prompt) + count + 8,
        }
        start = prompt[:1] == (self.tokens.tokenizer.bos_token_id,)  # it adds its own
        body = {
            "model": self.name,
            "prompt": self.tokens.decode(prompt[start:]),
            "raw": True,
            "stream": False,
        }
        answer = self.client.call("/api/generate", body | {"options": options})
        if not isinstance(answer, dict) or not isinstance(answer.get("response"), str):
            raise InputError(f"{self} answered with no text")
        return answer["response"]
