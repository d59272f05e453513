"""SmolLM2 from the Hugging Face hub (Apache-2.0), converted once to the GGUF format that llama.cpp reads."""

import json
import os
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (gives numpy the bfloat16 of the weights)
import numpy as np
from safetensors import safe_open

from mergejudge.llm.local import download

HUB_ID = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def converted():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mergejudge-tests")
    file = cache / f"{Path(HUB_ID).name}-{QUANTISATION.name}.gguf"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_suffix(".part")
        _convert(Path(download(HUB_ID)), unfinished)
        unfinished.replace(file)
    return file


def _convert(folder, target):
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _add_dimensions(writer, config)
    _add_tokenizer(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    _add_tensors(writer, config, folder / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_dimensions(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, config, tokenizer):
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_tensors(writer, config, file):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(file, "numpy") as tensors:
        for name in tensors.offset_keys():
            values = tensors.get_tensor(name).astype(np.float32)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                values = values[_rotary_order(len(values), head_size)]
            kind = QUANTISATION if values.ndim == 2 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(values, kind), raw_dtype=kind)


def _rotary_order(rows, head_size):
    """The hub pairs a row with the one half a head further on. llama.cpp pairs neighbours."""
    half = head_size // 2
    return [
        row for head in range(0, rows, head_size) for first in range(head, head + half) for row in (first, first + half)
    ]
