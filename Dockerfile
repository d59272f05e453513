ARG BASE_IMAGE=python:3.13-slim
FROM ${BASE_IMAGE}

# git tells tracked files from ignored ones, and names the commit.
RUN apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/*

# "local" adds the engine for local: models.
ARG REQUIREMENTS=runner
COPY requirements/${REQUIREMENTS}.txt /src/requirements.txt
RUN python3 -m venv /opt/mergejudge \
 && /opt/mergejudge/bin/pip install --quiet --no-cache-dir --require-hashes --requirement /src/requirements.txt

COPY pyproject.toml README.md LICENSE /src/
COPY examples /src/examples
COPY runner /src/runner
RUN /opt/mergejudge/bin/pip install --quiet --no-cache-dir --no-deps --no-build-isolation /src

ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["/opt/mergejudge/bin/mergejudge"]
