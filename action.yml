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
    description: Posts the check and the comment. It never reaches the step that runs the evals.
    default: ${{ github.token }}
  path:
    description: The repository's root, relative to the workspace.
    default: .
  name:
    description: Tells several gates on one pull request apart.
  only:
    description: Run only the cases whose ids match. One glob a line.
  agent:
    description: builtin, chat or command.
  agent-model:
    description: anthropic:NAME, openai:NAME or local:HUB_ID_OR_FOLDER.
  judge-model:
    description: The judge's model, in the same form.
  sandbox:
    description: docker, or local to run agents and tests inside the runner's own container, beside the keys.
  baseline:
    description: false skips the control, which runs each case without its skill.
  fix:
    description: false skips the retries.
  max-fix-attempts:
    description: Attempts after the first. The default is 3.
  concurrency:
    description: Model calls, and containers, at once. The default is 8.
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
      name: Build the runner's image
      shell: bash
      env:
        INPUT_AGENT_MODEL: ${{ inputs.agent-model }}
        INPUT_JUDGE_MODEL: ${{ inputs.judge-model }}
      run: exec bash "$GITHUB_ACTION_PATH/action/prepare.sh"

    - name: Run the evals and the tests
      shell: bash
      continue-on-error: true # only publish gates
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        RUN_DIR: ${{ steps.prepare.outputs.run-dir }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_OPENAI_API_KEY: ${{ inputs.openai-api-key }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_AGENT_MODEL: ${{ inputs.agent-model }}
        INPUT_JUDGE_MODEL: ${{ inputs.judge-model }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FIX: ${{ inputs.fix }}
        INPUT_MAX_FIX_ATTEMPTS: ${{ inputs.max-fix-attempts }}
        INPUT_CONCURRENCY: ${{ inputs.concurrency }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_HEALED: ${{ inputs.healed }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_BACKSTOP_RESULT: ${{ inputs.backstop-result }}
        INPUT_BACKSTOP_JUNIT: ${{ inputs.backstop-junit }}
      run: exec bash "$GITHUB_ACTION_PATH/action/run.sh"

    - id: upload
      name: Upload the run folder
      continue-on-error: true
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.prepare.outputs.run-dir }}
        include-hidden-files: true

    - id: publish
      name: Publish the verdict
      shell: bash
      env:
        IMAGE: ${{ steps.prepare.outputs.image }}
        RUN_DIR: ${{ steps.prepare.outputs.run-dir }}
        RUN_URL: ${{ steps.upload.outputs.artifact-url }}
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
      run: exec bash "$GITHUB_ACTION_PATH/action/publish.sh"
