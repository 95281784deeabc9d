import shutil
import threading

import jax
import numpy as np
import pytest

from ppl import gen, sample
from ppl.errors import InputError
from ppl.lm import Chat, LanguageModel, Regex, client, steer, version_of
from tests.ppl.lm.servers import LlamaServer, Vllm, stand_in, write_gguf

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIRS = [
    ("She goes", " left and then a long way to the north, past the old mill."),
    ("Er sagte:", " Grüße aus Köln, 東京 🙂"),
    (Chat("Name a colour."), "Red <|im_end|> is one."),
    ("Bye.", ""),
]


@pytest.fixture(scope="module")
def llama(language_model, unavailable, tmp_path_factory):
    if not (program := shutil.which("llama-server")):
        unavailable("llama-server is not on the PATH")
    write_gguf(language_model(SMALL), weights := tmp_path_factory.mktemp("gguf") / "small.gguf")
    server = LlamaServer(program, weights)
    server.start()
    yield server
    server.kill()
    weights.unlink()


def assert_alike(served, local, gap):
    assert served.score(*zip(*PAIRS, strict=True), complete=True) == pytest.approx(
        local.score(*zip(*PAIRS, strict=True), complete=True), abs=gap
    )

    def story(lm):
        return gen(
            lambda: (
                sample("turn", lm.choice("She turned", answers=[" left", " right"])),
                sample("said", lm.text("Hi", complete=False)),
            )
        )

    ours, theirs = (
        jax.jit(lambda lm=lm: story(lm).assess((), {"turn": 1, "said": " there"})[0])()
        for lm in (served, local)
    )
    assert float(ours) == pytest.approx(float(theirs), abs=gap)
    ours, theirs = (
        steer(jax.random.key(0), lm, "It is", Regex(r" (red|mauve)\."), 10) for lm in (served, local)
    )
    assert ours.log_evidence == pytest.approx(theirs.log_evidence, abs=gap)


def assert_whole_distributions_alike(served, local, gap):
    assert served.score("She goes", " left", 0.4) == pytest.approx(
        local.score("She goes", " left", 0.4), abs=gap / 0.4
    )
    assert served.next_token("She goes") == pytest.approx(local.next_token("She goes"), abs=gap)
    for seed, temperature in ((0, 1.0), (1, 0.5), (2, 1.2)):
        assert len({lm.sample("The ferry", seed, temperature, max_tokens=4) for lm in (served, local)}) == 1


def test_llama_cpp_agrees_with_transformers(llama, language_model):
    served = LanguageModel(SMALL, server=llama.address + "/v1/")
    assert_alike(served, language_model(SMALL), 0.05)
    assert_whole_distributions_alike(served, language_model(SMALL), 0.05)
    assert served.version == version_of(SMALL, server=llama.address) != language_model(SMALL).version
    with pytest.raises(InputError, match="context window has 512"):
        served.score("word " * 600, "more")
    with pytest.raises(InputError, match="runs another model"):
        LanguageModel(language_model().name, server=llama.address)


def test_a_server_that_dies_midway_is_waited_for_and_then_given_up(llama, language_model, monkeypatch):
    served, texts = LanguageModel(SMALL, server=llama.address), [f" {n} boats" for n in range(12)]
    say, calls, lock = served._backend._say, [], threading.Lock()

    def dying(*arguments):
        with lock:
            calls.append(arguments)
            if len(calls) == 6:
                llama.kill()
                threading.Thread(target=llama.start).start()
        return say(*arguments)

    monkeypatch.setattr(served._backend, "_say", dying)
    scores = served.score("I saw", texts)
    assert scores == pytest.approx(language_model(SMALL).score("I saw", texts), abs=0.05)
    llama.kill()
    monkeypatch.setattr(client, "BACKOFF", 0.001)
    assert (served.score("I saw", texts) == scores).all()
    with pytest.raises(InputError, match="does not answer"):
        served.score("I saw", " none")


def test_vllm_agrees_and_gets_batches(language_model):
    local = language_model()
    with stand_in(server := Vllm(local, max_logprobs=-1)) as address:
        served = LanguageModel(local.name, server=address)
        assert_alike(served, local, 0.01)
        assert_whole_distributions_alike(served, local, 0.01)
        server.bodies.clear()
        served.score("I saw", [f" {n}" for n in range(20)] * 2)
        assert sorted(len(body["prompt"]) for body in server.bodies) == [4, 16]


def test_a_top_list_is_never_taken_for_a_distribution(language_model):
    local = language_model()
    with stand_in(Vllm(local)) as address:
        served = LanguageModel(local.name, server=address)
        for wish in (lambda: served.next_token("Hi"), lambda: served.score("Hi", " there", 0.5)):
            with pytest.raises(InputError, match="--max-logprobs -1"):
                wish()
        assert served.sample("one, two, three,", 0, 1e-4, stop=",") == " four"
        with pytest.raises(InputError, match="embeddings"):
            served.neighbours(" moved", 3)


def test_a_server_that_ignores_echo_is_found_out(language_model):
    with (
        stand_in(Vllm(language_model(), echoes=False)) as address,
        pytest.raises(InputError, match="does not score"),
    ):
        LanguageModel(language_model().name, server=address)


def test_ollama_only_samples(language_model):
    answers = {"/v1/models": {"data": [{"id": "small"}]}, "/api/version": {"version": "0.12"}}
    answers["/api/generate"] = {"response": " there"}
    with stand_in(lambda route, *_: (200, answers[route]) if route in answers else (404, {})) as address:
        served = LanguageModel(language_model().name, server=address)
        assert served.sample("Hi", 0) == " there"
        with pytest.raises(InputError, match=r"Ollama .* cannot give score"):
            served.score("Hi", " there")
        with pytest.raises(InputError, match="cannot give steer"):
            steer(jax.random.key(0), served, "Hi", Regex("a"))


def test_the_key_goes_to_the_one_address_and_is_never_shown(language_model, monkeypatch, tmp_path):
    local, elsewhere = language_model(), []
    server = Vllm(local)

    def guarded(route, body, headers):
        if headers.get("Authorization") != "Bearer s3cret":
            return 401, {}
        if body and [*local.encode("moved")] in [
            ids[:2] for ids in body.get("prompt", ()) if isinstance(ids, list)
        ]:
            return 307, {"you sent": headers["Authorization"]}, ("Location", other + route)
        return server(route, body, headers)

    with (
        stand_in(lambda *request: elsewhere.append(request) or (200, {})) as other,
        stand_in(guarded) as address,
    ):
        with pytest.raises(InputError, match="wants a key, in HEARSAY_LM_KEY"):
            LanguageModel(local.name, server=address)
        monkeypatch.setenv("HEARSAY_LM_KEY", "s3cret")
        monkeypatch.setenv("http_proxy", other)
        served = LanguageModel(local.name, server=address, cache_dir=tmp_path)
        assert np.isfinite(served.score("Hi", " there"))
        with pytest.raises(InputError, match="status 307") as error:
            served.score("moved", " away")
    assert not elsewhere and "s3cret" not in str(error.value) + served.version + repr(served)
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.iterdir())
    with pytest.raises(InputError, match="no password"):
        LanguageModel(local.name, server="http://me:s3cret@127.0.0.1:1")
