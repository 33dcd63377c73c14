"""Converts a Whisper model from Hugging Face's format to whisper.cpp's.

    python whisper-ggml.py MODEL_FOLDER OUTPUT.bin

The folder needs config.json, preprocessor_config.json, vocab.json and
model.safetensors. The script needs only numpy and safetensors.
"""

import json
import struct
import sys
from pathlib import Path
from typing import BinaryIO

import numpy as np
from safetensors.numpy import load_file

MAGIC = 0x67676D6C
HALF_PRECISION = 1

HEADER = (
    "vocab_size",
    "max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers",
    "max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers",
    "num_mel_bins",
)

# Applied in order, so a longer name comes before any that it contains.
RENAMES = (
    ("model.", ""),
    ("layers.", "blocks."),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
)


def write_ints(out: BinaryIO, *values: int) -> None:
    out.write(struct.pack(f"<{len(values)}i", *values))


def write_vocabulary(out: BinaryIO, vocabulary: dict[str, int]) -> None:
    # vocab.json spells each byte as a printable character.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(others)}
    write_ints(out, len(vocabulary))
    for token in sorted(vocabulary, key=vocabulary.__getitem__):
        write_ints(out, len(token))
        out.write(bytes(byte_of[character] for character in token))


def write_tensor(out: BinaryIO, name: str, tensor: np.ndarray) -> None:
    for old, new in RENAMES:
        name = name.replace(old, new)
    half = tensor.ndim > 1 and "positional" not in name
    if "conv" in name and name.endswith("bias"):
        tensor = tensor.reshape(-1, 1)
    write_ints(out, tensor.ndim, len(name), half, *reversed(tensor.shape))
    out.write(name.encode())
    out.write(tensor.astype("<f2" if half else "<f4").tobytes())


def convert(folder: Path, out: BinaryIO) -> None:
    config, preprocessor, vocabulary = (
        json.loads((folder / f"{name}.json").read_text("utf-8")) for name in ("config", "preprocessor_config", "vocab")
    )
    write_ints(out, MAGIC, *(config[key] for key in HEADER), HALF_PRECISION)
    filters = np.array(preprocessor["mel_filters"], "<f4")
    write_ints(out, *filters.shape)
    out.write(filters.tobytes())
    write_vocabulary(out, vocabulary)
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.startswith("model."):
            write_tensor(out, name, tensor)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with open(sys.argv[2], "wb") as output:
        convert(Path(sys.argv[1]), output)
