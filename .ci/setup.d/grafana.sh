# grafana-client replaces urllib3, so the tests of `memobs grafana push` run it in an environment of its own.
uv venv --quiet --python "$VENV/bin/python" "$SCRATCH/grafana"
export GRAFANA_CLIENT_PYTHON="$SCRATCH/grafana/bin/python"
uv pip install --quiet --python "$GRAFANA_CLIENT_PYTHON" '.[grafana]'
