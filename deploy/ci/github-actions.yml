# A workflow for a driver's .github/workflows. A branch fails only for what it breaks.
#
# The secret FARM_URL holds what `farm token create ci --role pusher` prints. The runner reaches the
# coordinator and has farm installed.
---
name: conformance
# Not pull_request: the lab executes what is pushed to it, so only those who may push here start it.
on: [push, workflow_dispatch]

permissions:
  contents: read

jobs:
  conformance:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Build the driver
        run: make install PREFIX="$PWD/install"
      # Each commit of main is a base for branches, and a step for farm bisect.
      - name: Publish the driver
        if: github.ref_name == 'main'
        env:
          FARM_URL: ${{ secrets.FARM_URL }}
        run: |
          farm push driver install --name main --commit "$GITHUB_SHA" --icd lib/libmydriver.so
      - name: Run the CTS
        if: github.ref_name != 'main'
        env:
          FARM_URL: ${{ secrets.FARM_URL }}
        # With exec, cancelling the job cancels the run.
        run: |
          digest=$(farm push driver install --name change --commit "$GITHUB_SHA" \
            --icd lib/libmydriver.so)
          exec farm submit --suite cts --with-driver "change@$digest" \
            --against-driver "main@$(git merge-base origin/main HEAD)" --budget 10m \
            --supersede "$GITHUB_REPOSITORY:$GITHUB_REF_NAME" --title="$(git log -1 --format=%s)" \
            --out results
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        with:
          name: results
          path: results
