"""Loading a model and its tokenizer with transformers."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import transformers

from ppl.errors import InputError

_DTYPES = ("auto", "float32", "float16", "bfloat16", "float64")
_WINDOWS = "max_position_embeddings", "max_seq_len", "max_sequence_length", "seq_length", "n_ctx"


class Outline(NamedTuple):
    """All of a model but its weights."""

    config: Any
    tokenizer: Any
    end_ids: tuple[int, ...]
    window: int


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, the file formats and the devices each have errors of their own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"the language model {name!r} cannot be loaded: {reason}") from None


def load_outline(name: str, revision: str | None, cached_first: bool = False) -> Outline:
    """With `cached_first`, the hub is asked only for what has never been downloaded."""
    if cached_first:
        with contextlib.suppress(InputError):
            return _outline(name, revision=revision, local_files_only=True)
    return _outline(name, revision=revision)


def _outline(name: str, **source: Any) -> Outline:
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **source)
        if not config.is_encoder_decoder and any("MaskedLM" in a for a in config.architectures or ()):
            raise ValueError("it is a masked model, which does not define a distribution over text")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **source)
        if not tokenizer.encode("a", add_special_tokens=False):
            raise ValueError("it has no tokenizer")
        try:
            generation = transformers.GenerationConfig.from_pretrained(name, **source)
        except OSError:  # older models keep these settings in their config
            generation = transformers.GenerationConfig.from_model_config(config)
    ends = [tokenizer.eos_token_id, *np.ravel([generation.eos_token_id]).tolist()]
    windows = (getattr(config.get_text_config(), field, None) for field in _WINDOWS)
    window = next(filter(None, windows), tokenizer.model_max_length)
    return Outline(config, tokenizer, tuple(dict.fromkeys(t for t in ends if t is not None)), window)


def _accelerated() -> bool:
    import torch

    return torch.accelerator.is_available()


def real_dtype(name: str, revision: str | None, dtype: str | None) -> str:
    # Half precision makes a score depend on its batch, so it is the default only where memory is scarce.
    dtype = dtype or ("auto" if _accelerated() else "float32")
    if dtype not in _DTYPES:
        raise InputError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    if dtype != "auto":
        return dtype
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    return str(config.dtype or "float32").removeprefix("torch.")


def version_of(name: str, revision: str | None) -> str:
    """The hub's commit, or a digest of a folder's files."""
    with _loading(name):
        if not Path(name).is_dir():  # the hub keeps each commit in a folder named after it
            return Path(
                str(transformers.utils.cached_file(name, "config.json", revision=revision))
            ).parent.name
        digest = hashlib.sha256()
        for path in sorted(Path(name).iterdir()):
            if path.suffix in (".safetensors", ".json", ".jinja", ".txt", ".model"):
                with path.open("rb") as file:
                    digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:40]


def load_weights(name: str, revision: str | None, seq2seq: bool, device_map: Any, dtype: str) -> Any:
    with _loading(name):
        family = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
        model, report = family.from_pretrained(
            name,
            revision=revision,
            trust_remote_code=False,
            dtype=dtype,
            device_map=device_map or ("auto" if _accelerated() else None),
            use_safetensors=True,  # the other format is a pickle
            output_loading_info=True,
        )
        if report["missing_keys"]:
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    return model.eval()
