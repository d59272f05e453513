name: mergejudge
description: Run a repository's skill evals and tests, have a model judge them, and post one verdict.
branding:
  icon: check-circle
  color: green

inputs:
  anthropic-api-key:
    description: A key for anthropic models. With no key at all, only the tests run and the verdict is YELLOW.
  openai-api-key:
    description: A key for openai models.
  github-token:
    description: Fetches the base and earlier results, and posts the verdict. It never reaches the step that runs the evals.
    default: ${{ github.token }}
  path:
    description: The repository's root, relative to the workspace.
    default: .
  name:
    description: Tells several gates on one pull request apart. In a matrix, the default is the job's values.
  matrix:
    description: The values that the default name is made of.
    default: ${{ toJSON(matrix) }}
  pr:
    description: The pull request to judge, in a run that was started by hand.
  sha:
    description: Its head commit, as the maintainer saw it. A fork requires it.
  self-accept:
    description: true lets a pull request's author accept its YELLOW.
  base:
    description: What the change is compared with. The default is the event's base.
  all:
    description: true runs the skills that the change cannot affect too.
  shard:
    description: I/N runs one of N parts and posts nothing. A later job with merge gives the verdict.
  merge:
    description: true runs nothing. It puts together the shards of this workflow run that have its name, and posts the verdict.
  only:
    description: Run only the cases whose ids match. One glob a line.
  check-dir:
    description: Read outcome checks from this folder, not from eval_checks/.
  tag:
    description: Run only the checks with one of these tags. One a line.
  checks-from-pr:
    description: Derive checks from the pull request's title, body and linked issue. off (the default), advise or gate.
  agent:
    description: builtin, chat, command, claude or codex.
  agent-model:
    description: PROVIDER:NAME, where PROVIDER is anthropic, openai, bedrock, vertex, foundry, azure or local. Several lines are each gated.
  judge-model:
    description: The judge's model, in the same form. Several lines make a panel.
  sandbox:
    description: docker, or local to run agents and tests inside the runner's own container, beside the keys.
  baseline:
    description: false skips the control, which runs each case without its skill.
  trials:
    description: Runs of each case. The default is 1.
  fix:
    description: false skips the retries.
  max-fix-attempts:
    description: Attempts after the first. The default is 3.
  repair:
    description: false offers no patch for what fails.
  concurrency:
    description: Model calls, and containers, at once. The default is 8.
  max-cost:
    description: The most to spend, in US dollars. What it leaves unrun is a gap. The default is 5 when max-tokens is not given either.
  max-tokens:
    description: The most tokens to use.
  price:
    description: MODEL=INPUT/OUTPUT, in US dollars for a million tokens. One model a line.
  no-cache:
    description: true neither reads nor keeps earlier results.
  cache-dir:
    description: Where results are kept. The default lies in the runner's temporary folder.
  cache-size:
    description: The cache's bound in MB. The default is 500.
  pass-env:
    description: Names of variables to pass into agents' sandboxes, separated by spaces, commas or lines.
  healed:
    description: What a case that passed only after a critique counts as. yellow (the default), green or red.
  fail-on:
    description: The mildest verdict that fails the job. yellow (the default), red or never.
  backstop-result:
    description: The result of your own job with the tests, from needs.<job>.result.
  backstop-junit:
    description: That job's JUnit files, as a glob relative to path.

outputs:
  verdict:
    description: GREEN, YELLOW or RED.
    value: ${{ steps.publish.outputs.verdict }}
  reason:
    description: Why, in one line. It can hold text from models and tests, so hand it to scripts through env.
    value: ${{ steps.publish.outputs.reason }}
  run-dir:
    description: The run folder.
    value: ${{ steps.publish.outputs.run-dir }}

runs:
  using: composite
  steps:
    - id: prepare
      name: Get the runner's image
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_AGENT_MODEL: ${{ inputs.agent-model }}
        INPUT_JUDGE_MODEL: ${{ inputs.judge-model }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_NO_CACHE: ${{ inputs.no-cache }}
        INPUT_CACHE_DIR: ${{ inputs.cache-dir }}
        MATRIX: ${{ inputs.matrix }}
        HAS_KEY: ${{ inputs.anthropic-api-key != '' || inputs.openai-api-key != '' }}
      run: exec bash "$GITHUB_ACTION_PATH/action/prepare.sh"

    - name: Answer the comment
      if: github.event_name == 'issue_comment'
      shell: bash
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
      run: exec bash "$GITHUB_ACTION_PATH/action/github.sh" accept

    # It refuses a mistyped input. Later steps take from its outputs each input that a change could loosen.
    - id: fetch
      name: Fetch the head and the base
      if: github.event_name != 'issue_comment'
      shell: bash
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        SCRATCH: ${{ steps.prepare.outputs.scratch }}
        RUN_DIR: ${{ steps.prepare.outputs.run-dir }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_PR: ${{ inputs.pr }}
        INPUT_SHA: ${{ inputs.sha }}
        INPUT_CHECKS_FROM_PR: ${{ inputs.checks-from-pr }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        MATRIX: ${{ inputs.matrix }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_HEALED: ${{ inputs.healed }}
        INPUT_SELF_ACCEPT: ${{ inputs.self-accept }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_FIX: ${{ inputs.fix }}
        INPUT_TRIALS: ${{ inputs.trials }}
        INPUT_MAX_FIX_ATTEMPTS: ${{ inputs.max-fix-attempts }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_MAX_TOKENS: ${{ inputs.max-tokens }}
        INPUT_PRICE: ${{ inputs.price }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_TAG: ${{ inputs.tag }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_CHECK_DIR: ${{ inputs.check-dir }}
        INPUT_JUDGE_MODEL: ${{ inputs.judge-model }}
        INPUT_AGENT_MODEL: ${{ inputs.agent-model }}
        INPUT_BACKSTOP_RESULT: ${{ inputs.backstop-result }}
        INPUT_BACKSTOP_JUNIT: ${{ inputs.backstop-junit }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_REPAIR: ${{ inputs.repair }}
        INPUT_CONCURRENCY: ${{ inputs.concurrency }}
        INPUT_NO_CACHE: ${{ inputs.no-cache }}
        INPUT_CACHE_SIZE: ${{ inputs.cache-size }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
      run: exec bash "$GITHUB_ACTION_PATH/action/github.sh" fetch

    - name: Restore the cache
      if: steps.fetch.outputs.root != '' && steps.prepare.outputs.cache-dir != ''
      continue-on-error: true
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.cache-dir }}/results-1
        key: ${{ steps.prepare.outputs.cache-key }}
        restore-keys: ${{ steps.prepare.outputs.cache-prefix }}

    - name: Download the pull request's results # the merge queue cannot restore its cache
      if: steps.fetch.outputs.results-run != '' && steps.prepare.outputs.cache-dir != ''
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: ${{ steps.prepare.outputs.results }}
        path: ${{ steps.prepare.outputs.cache-dir }}/results-1
        run-id: ${{ steps.fetch.outputs.results-run }}
        github-token: ${{ inputs.github-token }}

    - name: Run the evals and the tests
      if: steps.fetch.outputs.root != '' && steps.prepare.outputs.merge == ''
      shell: bash
      continue-on-error: true # only publish gates
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        RUN_DIR: ${{ steps.prepare.outputs.run-dir }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_OPENAI_API_KEY: ${{ inputs.openai-api-key }}
        SCRATCH: ${{ steps.prepare.outputs.scratch }}
        ROOT: ${{ steps.fetch.outputs.root }}
        OBJECTS: ${{ steps.fetch.outputs.objects }}
        UNTRUSTED: ${{ steps.fetch.outputs.untrusted }}
        IN_SCRATCH: ${{ steps.fetch.outputs.scratch }}
        INPUT_BASE: ${{ steps.fetch.outputs.base }}
        INPUT_ALL: ${{ steps.fetch.outputs.all }}
        INPUT_SHARD: ${{ steps.fetch.outputs.shard }}
        INPUT_TRIALS: ${{ steps.fetch.outputs.trials }}
        INPUT_CACHE_DIR: ${{ steps.prepare.outputs.cache-dir }}
        INPUT_CACHE_SIZE: ${{ inputs.cache-size }}
        INPUT_CHECK_DIR: ${{ steps.fetch.outputs.check-dir }}
        INPUT_TAG: ${{ steps.fetch.outputs.tag }}
        INPUT_CHECKS_FROM_PR: ${{ steps.fetch.outputs.checks-from-pr }}
        INPUT_GOAL_FILE: ${{ steps.fetch.outputs.goal }}
        INPUT_REPAIR: ${{ inputs.repair }}
        INPUT_MAX_COST: ${{ steps.fetch.outputs.max-cost }}
        INPUT_MAX_TOKENS: ${{ steps.fetch.outputs.max-tokens }}
        INPUT_PRICE: ${{ steps.fetch.outputs.price }}
        INPUT_ONLY: ${{ steps.fetch.outputs.only }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_AGENT_MODEL: ${{ steps.fetch.outputs.agent-model }}
        INPUT_JUDGE_MODEL: ${{ steps.fetch.outputs.judge-model }}
        INPUT_SANDBOX: ${{ steps.fetch.outputs.sandbox }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FIX: ${{ steps.fetch.outputs.fix }}
        INPUT_MAX_FIX_ATTEMPTS: ${{ steps.fetch.outputs.max-fix-attempts }}
        INPUT_CONCURRENCY: ${{ inputs.concurrency }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_HEALED: ${{ steps.fetch.outputs.healed }}
        INPUT_FAIL_ON: ${{ steps.fetch.outputs.fail-on }}
        INPUT_BACKSTOP_RESULT: ${{ steps.fetch.outputs.backstop-result }}
        INPUT_BACKSTOP_JUNIT: ${{ steps.fetch.outputs.backstop-junit }}
      run: exec bash "$GITHUB_ACTION_PATH/action/run.sh"

    - name: Save the cache # after a RED too, so that a re-run cannot roll a GREEN
      if: always() && steps.fetch.outputs.root != '' && steps.prepare.outputs.cache-dir != ''
      continue-on-error: true
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ steps.prepare.outputs.cache-dir }}/results-1
        key: ${{ steps.prepare.outputs.cache-key }}

    - id: results
      name: Collect the results for the merge queue
      if: steps.fetch.outputs.pull != '' && steps.prepare.outputs.cache-dir != ''
      continue-on-error: true
      shell: bash
      env:
        SCRATCH: ${{ steps.prepare.outputs.scratch }}
        CACHE_DIR: ${{ steps.prepare.outputs.cache-dir }}
      run: exec bash "$GITHUB_ACTION_PATH/action/results.sh"

    - name: Upload the results for the merge queue
      if: steps.results.outcome == 'success'
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.results }}
        path: ${{ steps.prepare.outputs.scratch }}/results
        if-no-files-found: ignore
        overwrite: true # a job that is run again

    - name: Download the shards
      if: steps.fetch.outputs.root != '' && steps.prepare.outputs.merge != ''
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.prepare.outputs.shards }}*
        path: ${{ steps.prepare.outputs.scratch }}/shards

    - name: Merge the shards
      if: steps.fetch.outputs.root != '' && steps.prepare.outputs.merge != ''
      shell: bash
      continue-on-error: true
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        RUN_DIR: ${{ steps.prepare.outputs.run-dir }}
        SCRATCH: ${{ steps.prepare.outputs.scratch }}
      run: exec bash "$GITHUB_ACTION_PATH/action/shards.sh" merge

    - id: upload
      name: Upload the run folder
      if: always() && steps.fetch.outputs.head != ''
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.prepare.outputs.run-dir }}
        include-hidden-files: true
        overwrite: true # a shard that is run again

    - name: End as the shard does
      if: always() && steps.fetch.outputs.shard != ''
      shell: bash
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        RUN_DIR: ${{ steps.prepare.outputs.run-dir }}
      run: exec bash "$GITHUB_ACTION_PATH/action/shards.sh" verdict

    # A cancelled job ends in a result too, unless a newer run superseded it. A shard posts nothing, even if its fetch failed.
    - id: publish
      name: Publish the verdict
      if: always() && steps.fetch.outputs.head != '' && steps.fetch.outputs.shard == '' && (inputs.shard == '' || steps.fetch.outputs.root != '')
      shell: bash
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        RUN_DIR: ${{ steps.prepare.outputs.run-dir }}
        RUN_URL: ${{ steps.upload.outputs.artifact-url }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_ONLY: ${{ steps.fetch.outputs.only || steps.fetch.outputs.tag || (steps.fetch.outputs.root == '' && (inputs.only || inputs.tag)) || '' }}
        MATRIX: ${{ inputs.matrix }}
        INPUT_FAIL_ON: ${{ steps.fetch.outputs.fail-on }}
        INPUT_PR: ${{ inputs.pr }}
        INPUT_SHA: ${{ steps.fetch.outputs.head }}
        INPUT_SELF_ACCEPT: ${{ steps.fetch.outputs.self-accept }}
        INPUT_LOOSENED: ${{ steps.fetch.outputs.loosened }}
        INPUT_SETUP: ${{ steps.fetch.outputs.setup }}
      run: exec bash "$GITHUB_ACTION_PATH/action/github.sh" publish
