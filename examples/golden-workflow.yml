# Gates each pull request on a golden set. Copy it to .github/workflows/, and name your own target.
# Write golden.baseline.json by running the same command once with --update-baseline, and commit it.
name: Memory recall

on: pull_request

permissions:
  contents: read

jobs:
  recall:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install your project, with memobs among its requirements
        run: pip install -r requirements.txt
      - name: Gate recall
        run: >-
          memobs golden run golden.jsonl --target myapp.memory:search --k 5
          --baseline golden.baseline.json --min-hit-rate 0.7 --max-forbidden-rate 0
          --no-store --junit golden.xml --markdown golden.md
      - name: Show the report
        if: ${{ !cancelled() && hashFiles('golden.md') != '' }}
        run: cat golden.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: golden
          path: golden.xml
