# The embedding model of tests/support/minilm.py, so that no test downloads anything.
export MINILM_DIR="$SCRATCH/minilm"
HF_HUB_DISABLE_TELEMETRY=1 "$VENV/bin/python" - <<'PYTHON'
import os

from huggingface_hub import hf_hub_download

for name in ("onnx/model.onnx", "tokenizer.json"):
    hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_dir=os.environ["MINILM_DIR"])
PYTHON
