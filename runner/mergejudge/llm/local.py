"""The provider for `local:` models, which run in this process through mistral.rs."""

import json
import math
import threading
import time
from pathlib import Path
from typing import Any

from mergejudge.core.threads import in_thread
from mergejudge.llm.failures import CallFailed, Cause
from mergejudge.llm.model import Reply, Request
from mergejudge.llm.usage import Usage

# On AVX2 CPUs Q6K reads a prompt seven times as fast as Q8_0.
QUANTISATION = "Q6K"
MAX_TOKENS = 768
LIKELIEST_TOKENS = 20
# On a CPU the engine never empties its cache of prompts. Only loading the model again frees it.
MAX_CACHED_TOKENS = 50_000
CACHE_BLOCK = 512  # tokens


class LocalProvider:
    small = True

    def __init__(self, model: str) -> None:
        self._model = model
        files = sorted(Path(model).iterdir()) if Path(model).is_dir() else []
        self.origin = str([(file.name, file.stat().st_size, file.stat().st_mtime) for file in files if file.is_file()])
        self._runner: Any = None
        self._cached_tokens = 0
        self._load_error: str | None = None
        self._one_at_a_time = threading.Lock()

    async def send(self, request: Request) -> Reply:
        return await in_thread(lambda: self._generate(request))

    async def reachable(self) -> bool:
        return True

    async def close(self) -> None:
        pass

    def _generate(self, request: Request) -> Reply:
        with self._one_at_a_time:
            runner = self._loaded()
            from mistralrs import ChatCompletionRequest

            # Without this flag, SmolLM3's chat template adds today's date, and answers could change overnight.
            system = f"{request.system} /system_override" if "smollm3" in self._model.lower() else request.system
            messages = [{"role": "system", "content": system}] if system else []
            for message in request.messages:
                role, text = ("assistant", message.text) if isinstance(message, Reply) else ("user", str(message))
                messages.append({"role": role, "content": text})
            choices = " | ".join(json.dumps(choice, ensure_ascii=False) for choice in request.choices)
            started = time.monotonic()
            try:
                answer = runner.send_chat_completion_request(
                    ChatCompletionRequest(
                        model="default",
                        messages=messages,
                        max_tokens=min(request.max_tokens, MAX_TOKENS),
                        temperature=0.0,
                        grammar=f"start: {choices}" if choices else None,
                        grammar_type="lark" if choices else None,
                        logprobs=bool(choices),
                        top_logprobs=LIKELIEST_TOKENS if choices else None,
                        enable_thinking=False,  # on a CPU it takes minutes
                    )
                )
            except (ValueError, RuntimeError) as error:
                raise CallFailed(str(error), Cause.REQUEST) from None
            self._cached_tokens += math.ceil(answer.usage.total_tokens / CACHE_BLOCK) * CACHE_BLOCK
            if self._cached_tokens >= MAX_CACHED_TOKENS:
                self._runner, self._cached_tokens = None, 0
        choice = answer.choices[0]
        likeliest = choice.logprobs.content[0].top_logprobs if choice.logprobs and choice.logprobs.content else []
        return Reply(
            text=choice.message.content or "",
            stop="done" if choice.finish_reason == "stop" else "cut off",
            usage=Usage(input_tokens=answer.usage.prompt_tokens, output_tokens=answer.usage.completion_tokens),
            seconds=time.monotonic() - started,
            first_tokens={token.bytes: math.exp(token.logprob) for token in likeliest},
        )

    def _loaded(self) -> Any:
        if self._runner is None and self._load_error is None:
            try:
                self._runner = _load(self._model)
            except ImportError:
                self._load_error = "local models need an extra: pip install 'mergejudge[local]'"
            except Exception as error:  # the hub client and the engine share no base class
                self._load_error = f"the model could not be loaded ({error})"
        if self._load_error:
            raise CallFailed(self._load_error, Cause.ENDPOINT)
        return self._runner


def download(hub_id: str) -> str:
    from huggingface_hub import snapshot_download

    return str(snapshot_download(hub_id, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))


def _load(model: str) -> Any:
    from mistralrs import Runner, Which

    which: Any = Which.Plain(model_id=model if Path(model).is_dir() else download(model))
    return Runner(which=which, in_situ_quant=QUANTISATION, token_source="none")
