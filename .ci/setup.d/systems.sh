# The memory systems that need an environment each, and whose tests fit the time.
export SYSTEMS_DIR="$SCRATCH/systems"
"$VENV/bin/python" -m tools.integration_tests --install-only --environments "$SYSTEMS_DIR" \
  $("$VENV/bin/python" -c 'from tools.integration_tests import IN_CI; print(*IN_CI)')
