# The gate on four runners. It replaces the workflow that `mergejudge init` writes. Require the job mergejudge.
name: mergejudge

on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  merge_group:
  push:
    branches: [main]
  issue_comment: # zizmor: ignore[dangerous-triggers] only the accept job answers it
    types: [created]
  workflow_dispatch:
    inputs:
      pr:
        description: The pull request's number
      sha:
        description: Its head commit, as you saw it (a fork requires it)

permissions: {}

concurrency:
  group: mergejudge-${{ github.event_name }}-${{ github.event.comment.id || inputs.pr || github.ref }}
  # Only a push cancels a run. After an edit the next run waits, and reuses the results.
  cancel-in-progress: ${{ github.event.action == 'synchronize' && github.run_attempt == '1' }}

jobs:
  shard:
    if: github.event_name != 'issue_comment'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        shard: [1/4, 2/4, 3/4, 4/4]
    permissions:
      actions: read # the merge queue reuses the pull request's results
      checks: read # which name the run that has them
      contents: read
      pull-requests: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: mergejudge/mergejudge@v0.1.0
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
          shard: ${{ matrix.shard }}
          max-cost: 5 # US dollars a shard
          pr: ${{ inputs.pr }}
          sha: ${{ inputs.sha }}

  mergejudge:
    needs: shard
    if: always() && github.event_name != 'issue_comment' # a skipped job would count as passed
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: read # to see whether a newer run superseded this one
      contents: read
      checks: write
      pull-requests: write
      statuses: write
    steps:
      - uses: mergejudge/mergejudge@v0.1.0
        with:
          merge: true
          pr: ${{ inputs.pr }}
          sha: ${{ inputs.sha }}

  accept:
    if: github.event.issue.pull_request && contains(github.event.comment.body, '/mergejudge') && github.event.comment.user.type == 'User'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      actions: write
      checks: write
      pull-requests: write
      statuses: write
    steps:
      - uses: mergejudge/mergejudge@v0.1.0
