# The tests know hosted models and GitHub only as fakes. This asks the real ones, for a few US dollars.
name: live

on:
  workflow_dispatch:
    inputs:
      model:
        description: anthropic:NAME or openai:NAME
        default: anthropic:claude-sonnet-5-5
      pr:
        description: A pull request of this repository to post a verdict on

permissions: {}

jobs:
  models:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: make .venv/demo-ready
      - run: .ci/live "$MODEL"
        env:
          MODEL: ${{ inputs.model }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

  github:
    if: inputs.pr
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      checks: write # for the report
      pull-requests: write # for the comment
      statuses: write # for the gate's status
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./ # zizmor: ignore[self-repository] the linter does not know the other syntax
        with:
          name: live
          path: examples/support-desk
          pr: ${{ inputs.pr }}
          all: true
          fail-on: never
          agent-model: ${{ inputs.model }}
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
          max-cost: 1
      - name: Check that the comment, the check and the status are there
        env:
          GH_TOKEN: ${{ github.token }}
          PR: ${{ inputs.pr }}
        run: |
          api() { gh api --paginate "repos/$GITHUB_REPOSITORY/$1" --jq "$2"; }
          head=$(api "pulls/$PR" .head.sha)
          api "issues/$PR/comments" '.[].body' | grep --fixed-strings '<!-- mergejudge:live -->'
          api "commits/$head/check-runs" '.check_runs[].name' | grep --fixed-strings 'mergejudge verdict (live)'
          api "commits/$head/statuses" '.[].context' | grep --fixed-strings mergejudge/live
