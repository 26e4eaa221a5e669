# Save this as .github/workflows/steptune.yml, and gate.sh as ci/gate.sh; ci/gate.yaml is your sweep.
# The runner needs steptune, gh and a GPU to itself. It runs the pull request's code, so have those
# from forks wait for approval.
name: steptune
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: steptune-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: [self-hosted, linux]
    timeout-minutes: 30
    steps:
      # This checks out the pull request merged into its base, which is then the first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Measure and compare
        run: |
          status=0
          ci/gate.sh HEAD^1 ci/gate.yaml --device cuda:0 || status=$?
          if [ -f gate/comment.md ]; then cat gate/comment.md >>"$GITHUB_STEP_SUMMARY"; fi
          if [ "$status" = 3 ]; then
            # To let the merge go ahead, make this a ::warning and set status=0.
            echo "::error title=No verdict::The GPU is missing or too noisy. Run the job again."
          fi
          exit "$status"

      # A fork's token cannot comment.
      - name: Comment on the pull request
        if: ${{ !cancelled() && hashFiles('gate/comment.md') != '' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file gate/comment.md --edit-last --create-if-none

      - name: Keep the JUnit report and both runs
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: steptune
          path: gate
