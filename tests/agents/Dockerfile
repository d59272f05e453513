ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN pip install --quiet --no-cache-dir --no-compile --no-deps claude-agent-sdk==0.2.205 openai-codex-cli-bin==0.169.0
