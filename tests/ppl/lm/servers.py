"""Servers on loopback: a real llama.cpp, and stand-ins for vLLM and Ollama."""

import contextlib
import json
import socket
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np


def write_gguf(lm, path):
    """A Llama with a byte-level vocabulary, in float32."""
    import gguf

    model, tokenizer = lm._backend.model, lm._tokens.tokenizer
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(config.vocab_size)))
    writer.add_token_types([1 if spelling else 3 for spelling in lm.token_bytes])
    writer.add_token_merges(
        [" ".join(pair) for pair in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]]
    )
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, tensor in model.named_parameters():
        array = tensor.detach().numpy()
        if heads := {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}.get(
            name.split(".")[-2]
        ):
            array = array.reshape(heads, 2, -1, array.shape[-1]).swapaxes(1, 2).reshape(array.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaServer:
    def __init__(self, program, weights):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.address = f"http://127.0.0.1:{port}"
        self._command = [
            program,
            "-m",
            weights,
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "-c",
            "1024",
            "-np",
            "2",
            "-t",
            "1",
        ]

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while self._process.poll() is None:
            with contextlib.suppress(OSError):
                return (
                    urllib.request.build_opener(urllib.request.ProxyHandler({}))
                    .open(f"{self.address}/health")
                    .close()
                )
            time.sleep(0.1)
        raise RuntimeError("llama-server did not start")

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextlib.contextmanager
def stand_in(answer):
    """`answer(route, body, headers)` gives a status and a JSON value, and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, value, *headers = answer(self.path, body and json.loads(body), self.headers)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Vllm:
    """The completions route as vLLM's source has it, on a model in this process."""

    def __init__(self, lm, max_logprobs=20, echoes=True):
        self.lm, self.max_logprobs, self.echoes, self.bodies, self._lock = (
            lm,
            max_logprobs,
            echoes,
            [],
            threading.Lock(),
        )

    def __call__(self, route, body, headers):
        if route == "/v1/models":
            return 200, {"data": [{"id": "ours", "root": self.lm.name, "max_model_len": 200}]}
        if route == "/tokenize":
            return 200, {"tokens": self.lm._tokens.tokenizer.encode(body["prompt"], add_special_tokens=False)}
        if route != "/v1/completions" or body["model"] != "ours":
            return 404, {"detail": "Not Found"}
        if 0 <= self.max_logprobs < body["logprobs"]:
            return 400, {"error": {"message": f"which is greater than max allowed: {self.max_logprobs}"}}
        with self._lock:
            self.bodies.append(body)
            return 200, {
                "choices": [
                    {"index": n, "logprobs": self._logprobs(ids, body)}
                    for n, ids in enumerate(body["prompt"])
                ]
            }

    def _logprobs(self, ids, body):
        import torch

        def tables(ids):
            with torch.no_grad():
                return torch.log_softmax(self.lm._backend.model(torch.tensor([ids])).logits[0], -1).numpy()

        echo, rng = body.get("echo") and self.echoes, np.random.default_rng(body.get("seed"))
        rows = [(ids[0], None), *zip(ids[1:], tables(ids), strict=False)] if echo else []
        for _ in range(body["max_tokens"] or int(not echo)):
            table = tables(ids)[-1]
            ids = [*ids, int((table + body["temperature"] * rng.gumbel(size=len(table))).argmax())]
            rows.append((ids[-1], table))
            if ids[-1] in body.get("stop_token_ids", ()):
                break

        def top(token, table):
            return {
                f"token_id:{n}": float(table[n])
                for n in [token, *np.argsort(-table)[: body["logprobs"]].tolist()]
            }

        return {
            "tokens": [f"token_id:{token}" for token, _ in rows],
            "token_logprobs": [None if table is None else float(table[token]) for token, table in rows],
            "top_logprobs": [None if table is None else top(token, table) for token, table in rows],
        }
