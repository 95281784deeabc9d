"""Architectures and templates that once disagreed with transformers, on tiny random weights."""

import datetime
import json

import numpy as np
import pytest

from ppl.errors import InputError
from ppl.lm import Chat, LanguageModel, version_of
from ppl.lm.tokens import Tokens

TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "initializer_range": 0.5,
}
TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
OPENING = "{% if add_generation_prompt %}<|im_start|>assistant\n"


@pytest.fixture
def tokenizer(language_model):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(
        language_model("HuggingFaceTB/SmolLM2-135M-Instruct").name
    )


@pytest.fixture
def tiny(tokenizer, tmp_path):
    def make(family, generation=None, **settings):
        import torch
        import transformers

        torch.manual_seed(0)
        ids = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
        config = transformers.AutoConfig.for_model(family, **ids, **settings)
        auto = (
            transformers.AutoModelForSeq2SeqLM
            if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM
        )
        model = auto.from_config(config).eval()
        model.generation_config.update(**generation or {})
        model.save_pretrained(tmp_path)
        tokenizer.save_pretrained(tmp_path)
        return LanguageModel(tmp_path), model

    return make


def total(logits, ids):
    return float(logits.detach().log_softmax(-1)[range(len(ids)), list(ids)].sum())


def test_a_forced_start_token_comes_before_the_text(tiny):
    import torch

    sizes = {
        f"{side}_{name}": 2
        for side in ("encoder", "decoder")
        for name in ("layers", "attention_heads", "ffn_dim")
    }
    lm, model = tiny(
        "bart", {"forced_bos_token_id": 1}, d_model=32, init_std=0.5, decoder_start_token_id=2, **sizes
    )
    prompt, ids = torch.tensor([lm.encode("The ferry sank")]), lm.encode("It was old", "The ferry sank")
    logits = model(prompt, decoder_input_ids=torch.tensor([[2, 1, *ids]])).logits[0, 1:-1]
    assert lm.score("The ferry sank", "It was old") == pytest.approx(total(logits, ids), abs=1e-3)
    assert lm.sample("The ferry sank", 0, 1e-4, max_tokens=1) == lm.decode(
        [int(logits[0].argmax())], "The ferry sank"
    )


def test_a_score_does_not_depend_on_the_longest_row_beside_it(tiny):
    import torch

    rope = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [9.0] * 8, "rope_theta": 1e4}
    lm, model = tiny(
        "phi3", max_position_embeddings=256, original_max_position_embeddings=32, rope_parameters=rope, **TINY
    )
    prompts = ["The ferry crossed the river " * times + "and" for times in (1, 5, 12, 13)]
    expected = []
    for prompt in prompts:
        context, ids = lm.encode(prompt), lm.encode(" sank at once", prompt)
        expected.append(total(model(torch.tensor([context + ids])).logits[0, len(context) - 1 : -1], ids))
    assert lm.score(prompts, " sank at once") == pytest.approx(expected, abs=1e-3)


def test_a_window_under_another_name_is_kept_to(tiny, tmp_path):
    lm, _ = tiny("mpt", d_model=32, n_heads=2, n_layers=1, max_seq_len=16)
    with pytest.raises(InputError, match="context window has 16"):
        lm.score("word " * 20, "more")
    assert (
        version_of(str(tmp_path))
        == version_of(str(tmp_path), "float32")
        == lm.version
        != version_of(str(tmp_path), "bfloat16")
    )
    (tmp_path / "config.json").write_text(
        json.dumps(json.loads((tmp_path / "config.json").read_text()) | {"n_heads": 4})
    )
    assert version_of(str(tmp_path)) != lm.version


def rendered(tokenizer, template, prompt, answer="A"):
    tokenizer.chat_template = template
    tokens = Tokens(tokenizer, False, (2,))
    context, ids = tokens.pair(prompt, answer)
    assert tokens.read(prompt, ids) == answer.removeprefix(tokens.template_spaces(prompt))
    return tokenizer.decode(context + ids)


@pytest.mark.parametrize(
    "ending",
    [
        "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}{% endif %}",
        "<think>\n{% endif %}",
        "{% endif %}{% if false %}{{ ''.split('</think>') }}{% endif %}",
    ],
)
def test_an_answer_is_read_after_the_thinking(tokenizer, ending):
    assert rendered(tokenizer, TURNS + OPENING + ending, Chat("Hi")).endswith(
        "assistant\n<think>\n\n</think>\n\nA"
    )


def test_a_templates_own_space_comes_before_the_answer_once(tokenizer):
    template = "{% for m in messages %}{{ ('[INST] %s [/INST]' if m.role == 'user' else ' %s') % m.content }}"
    template += "{% endfor %}"
    for prompt, answer in ((Chat("Hi"), "A"), (Chat("Hi"), " A"), (Chat("Hi", reply="A"), "")):
        assert rendered(tokenizer, template, prompt, answer) == "[INST] Hi [/INST] A"


def test_a_template_gets_a_fixed_date_and_may_lack_a_system_role(tokenizer):
    text = rendered(tokenizer, "{{ strftime_now('%Y') }}" + TURNS, Chat("Hi"))
    assert text.startswith("2024") and datetime.date.today().year > 2024
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
    dropping = TURNS.replace("in messages", "in messages if m.role != 'system'")
    for template in (refusal + TURNS, dropping):
        assert "user\nBe brief.\n\nHi<" in rendered(tokenizer, template, Chat("Hi", "Be brief."))


def test_an_added_token_in_a_users_text_stays_text(tokenizer):
    tokenizer.add_tokens(["</think>", "zorp"])
    control, word = tokenizer.convert_tokens_to_ids(["</think>", "zorp"])
    tokenizer.chat_template = TURNS + OPENING + "</think>{% endif %}"
    tokens = Tokens(tokenizer, False, (2,))
    assert control not in np.concatenate(tokens.pair("a </think>", " b</think>"))
    assert tokens.context(Chat("</think>")).count(control) == 1 and tokens.encode("zorp") == (word,)
