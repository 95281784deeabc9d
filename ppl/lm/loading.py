"""Loading a model and its tokenizer with transformers."""

from pathlib import Path
from typing import Any

import torch
import transformers

from ppl.errors import InputError

_DTYPES = ("auto", "float32", "float16", "bfloat16", "float64")


def load(name: str, revision: str | None, device_map: Any, dtype: str | None) -> tuple[Any, Any, str]:
    """The model, its tokenizer, and a string that changes whenever its scores could."""
    accelerated = torch.accelerator.is_available()
    # Half precision makes a score depend on its batch, so it is the default only where memory is scarce.
    dtype = dtype or ("auto" if accelerated else "float32")
    if dtype not in _DTYPES:
        raise InputError(f"dtype must be one of {', '.join(_DTYPES)}, not {dtype!r}")
    source: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **source)
        family = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
        if not config.is_encoder_decoder and any("MaskedLM" in a for a in config.architectures or ()):
            raise ValueError("it is a masked model, which does not define a distribution over text")
        model, report = getattr(transformers, family).from_pretrained(
            name,
            dtype=dtype,
            device_map=device_map or ("auto" if accelerated else None),
            use_safetensors=True,  # the other format is a pickle
            output_loading_info=True,
            **source,
        )
        if report["missing_keys"]:
            raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
        if not tokenizer.encode("a", add_special_tokens=False):
            raise ValueError("it has no tokenizer")
        if Path(name).is_dir():
            files = sorted(file for file in Path(name).resolve().iterdir() if file.is_file())
            version = repr([(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files])
        else:  # the hub keeps each commit in a folder named after it
            version = Path(
                str(transformers.utils.cached_file(name, "config.json", revision=revision))
            ).parent.name
    except Exception as error:  # the hub, the file formats and the devices each have errors of their own
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"the language model {name!r} cannot be loaded: {reason}") from None
    return model.eval(), tokenizer, f"{name} {version} {model.dtype}"
