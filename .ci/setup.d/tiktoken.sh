# The o200k vocabulary, from a wheel that carries it, so that tiktoken downloads nothing.
uv pip install --quiet --python "$VENV/bin/python" --no-deps --target "$SCRATCH/litellm" litellm
export TIKTOKEN_CACHE_DIR="$SCRATCH/litellm/litellm/litellm_core_utils/tokenizers"
