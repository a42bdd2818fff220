# Times a pull request's kernels against its base, checks their edge cases, and comments with the
# verdict. Copy this file to .github/workflows/ in your repository, and change the paths and the
# runner's labels. The runner needs kzoo on its PATH.
name: kernels

on:
  pull_request:
    paths: ["kernels/**"]

permissions: {}

concurrency:
  group: kernels-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  compare:
    # This job runs the pull request's code on your machine, so it leaves out those from forks.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, linux]
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # HEAD is the pull request merged into its base, which is HEAD^1
          persist-credentials: false
      - name: Compare with the base
        run: |
          page=$RUNNER_TEMP/comparison.md
          status=0
          kzoo compare --base 'HEAD^1' --load kernels/*.cu --require-gpu --markdown \
              --db "$RUNNER_TEMP/comparison.db" >"$page" || status=$?
          [ -s "$page" ] || echo "**Nothing was compared:** the job's log says why." >"$page"
          cat "$page" >>"$GITHUB_STEP_SUMMARY"
          exit "$status"
      # The comparison verifies only the cases that it times.
      - name: Check the edge cases
        if: ${{ !cancelled() }}
        run: |
          files=(kernels/*.cu)
          kzoo check --only-loaded "${files[@]/#/--load=}" --require-gpu && exit
          page=$RUNNER_TEMP/comparison.md
          verdict="**The check of the edge cases failed:** the job's log says why."
          printf '%s\n\n%s\n' "$verdict" "$(cat "$page")" >"$page"
          echo "$verdict" >>"$GITHUB_STEP_SUMMARY"
          exit 1
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: comparison
          path: ${{ runner.temp }}/comparison.md
          overwrite: true

  # A job of its own, so that the token that may write never meets the pull request's code.
  comment:
    needs: compare
    if: ${{ !cancelled() && needs.compare.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: comparison
      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file comparison.md
