# Mem0 1.x, which cannot share an environment with 2.x.
"$VENV/bin/python" -m tools.integration_tests --install-only --environments "$SCRATCH/systems" mem0-1
export MEM0_1_PYTHON="$SCRATCH/systems/mem0-1/bin/python"
