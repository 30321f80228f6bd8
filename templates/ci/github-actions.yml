# Copy this to .github/workflows/swamr.yml, and fill in SWAMR_SOURCE.
name: swamr

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]
  push:
    branches: [main]

permissions:
  contents: read

env:
  # The git URL that you install swamr from, with a tag or a commit: git+https://HOST/OWNER/swamr.git@REF
  # swamr is on no package index, so a package of that name there is somebody else's.
  SWAMR_SOURCE: ""

jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install swamr
        run: |
          case "$SWAMR_SOURCE" in
            git+*) python -m pip install "$SWAMR_SOURCE" ;;
            *) echo "::error::Set SWAMR_SOURCE in this workflow to the git+ URL of swamr"; exit 1 ;;
          esac
      - name: Check the state
        run: swamr validate
      - name: Report progress
        run: |
          swamr report --format markdown >> "$GITHUB_STEP_SUMMARY"
          swamr report --output swamr-report/report.html
          swamr report --output swamr-report/junit.xml
      - uses: actions/upload-artifact@v7
        with:
          name: swamr-report
          path: swamr-report/
      - name: Require a finished plan
        if: contains(github.event.pull_request.labels.*.name, 'plan-complete')
        run: swamr status --require-complete
