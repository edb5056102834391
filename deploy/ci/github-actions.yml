# A workflow for a driver's .github/workflows: tries each change on the whole lab.
#
# The secret FARM_URL holds what `farm token create ci --role pusher` prints. The runner reaches the
# coordinator and has farm installed. The repository keeps its expectations in ci/expectations.
---
name: conformance
# Not pull_request: the lab executes what is pushed to it, so only those who may push here start it.
on: [push, workflow_dispatch]

permissions:
  contents: read

concurrency:
  group: conformance-${{ github.ref }}
  cancel-in-progress: true

jobs:
  conformance:
    runs-on: [self-hosted, linux]
    env:
      DRIVER: ci-${{ github.run_id }}
    steps:
      - uses: actions/checkout@v4
      - name: Build the driver
        run: make install PREFIX="$PWD/install"
      - name: Run the CTS
        env:
          FARM_URL: ${{ secrets.FARM_URL }}
        # With exec, cancelling the job cancels the run.
        run: |
          farm push driver install --name "$DRIVER" --icd lib/libmydriver.so
          exec farm submit --with-driver "$DRIVER" --suite cts \
            --expectations ci/expectations --out results
      - name: Remove the build from the lab
        if: always()
        continue-on-error: true
        env:
          FARM_URL: ${{ secrets.FARM_URL }}
        run: farm builds remove "$DRIVER"
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results
          path: results
