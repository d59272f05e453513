name: ci

on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # an edit can change the base
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' && github.run_attempt == '1' }}

jobs:
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Install act, actionlint and the test runners
        run: |
          "$CONDA/bin/conda" create --quiet --yes --prefix "$RUNNER_TEMP/env" --override-channels --channel conda-forge \
            act actionlint bun=1.3 cargo-nextest pnpm=10 yarn=4
          mkdir "$RUNNER_TEMP/bin"
          ln -s "$RUNNER_TEMP"/env/bin/{act,actionlint,bun,cargo-nextest,pnpm,yarn} "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
          sudo apt-get update -qq
          sudo .ci/install-debian-runners

      - name: Install Jest and Mocha
        run: npm install --global jest@29.3.1 mocha@10.1.0 # zizmor: ignore[adhoc-packages] this job has no secrets

      - name: Build the tests' image
        run: printf 'FROM python:3.13-slim\nRUN pip install pytest\n' | docker build --tag mergejudge-tests -

      # The tests of other people's eval files skip here: those files are not ours to ship.
      - run: .ci/checks
        env:
          MERGEJUDGE_TEST_IMAGE: mergejudge-tests
          MERGEJUDGE_TEST_MODEL: "1"

  # The base's action judges the change, so that a change cannot be its own judge.
  mergejudge:
    needs: checks
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      actions: read # for the pull request's results, in the merge queue
      contents: read
      checks: write # for the report
      pull-requests: write # for the comment
      statuses: write # for the gate's status
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: change
          persist-credentials: false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: gate
          ref: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.sha }}
          persist-credentials: false
      - uses: ./gate # zizmor: ignore[self-repository] that would be the change itself
        with:
          path: change
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
          backstop-result: ${{ needs.checks.result }}
          max-cost: 2
          self-accept: true
