# The nightly job on self-hosted GPU runners. docs/nightly.md describes the set-up.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      budget:
        description: The time for each sweep
        default: 30m

permissions:
  contents: read

jobs:
  nightly:
    # A repository turns this on by naming its runners, so a fork without any stays quiet.
    if: vars.KZOO_RUNNERS != ''
    strategy:
      fail-fast: false
      matrix:
        runner: ${{ fromJSON(vars.KZOO_RUNNERS) }}
    runs-on: [self-hosted, "${{ matrix.runner }}"]
    concurrency: nightly-${{ matrix.runner }}
    timeout-minutes: 720
    steps:
      - uses: actions/checkout@v4
      - name: Sweep, benchmark and report
        env:
          BUDGET: ${{ inputs.budget || '30m' }}
        # The history lies outside the checkout, which is cleaned for each job.
        run: ci/nightly.sh --budget "$BUDGET" --db "${KZOO_DB:-$HOME/kzoo/results.db}"
      - name: Show the summary
        if: always()
        run: sed 's/^/    /' results/nights/*/summary.txt >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: night-${{ matrix.runner }}
          path: |
            plots/report
            results/nights
