"""Real all-MiniLM-L6-v2 embeddings, from the ONNX export that .ci/setup.d/minilm.sh puts in MINILM_DIR."""

import os
from functools import cache
from pathlib import Path

from tests.support import missing, module

DIMENSIONS = 384

_BATCH = 32
_known = {}


def embed(texts):
    """A unit vector for each text, as the rows of an array. Each text is embedded once per process."""
    numpy = module("numpy")
    # Texts of like length share a batch, which saves most of the padding.
    new = sorted(set(texts) - _known.keys(), key=lambda text: (len(text), text))
    for start in range(0, len(new), _BATCH):
        batch = new[start : start + _BATCH]
        _known.update(zip(batch, _embed_batch(numpy, batch), strict=True))
    return numpy.array([_known[text] for text in texts]).reshape(-1, DIMENSIONS)


def _embed_batch(numpy, texts):
    tokenizer, model = _load()
    encoded = [tokenizer.encode(text).ids for text in texts]
    ids = numpy.zeros((len(texts), max(map(len, encoded))), dtype=numpy.int64)
    for row, tokens in zip(ids, encoded, strict=True):
        row[: len(tokens)] = tokens
    mask = (ids != 0).astype(numpy.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
    pooled = (model.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
    return pooled / numpy.linalg.norm(pooled, axis=1, keepdims=True)


@cache
def _load():
    folder = os.environ.get("MINILM_DIR")
    if not folder or not Path(folder, "onnx", "model.onnx").exists():
        missing("Xenova/all-MiniLM-L6-v2 in the folder MINILM_DIR; see .ci/setup.d/minilm.sh")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    tokenizer = module("tokenizers").Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
    tokenizer.no_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return tokenizer, onnxruntime.InferenceSession(str(Path(folder, "onnx", "model.onnx")), options)
