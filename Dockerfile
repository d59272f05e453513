ARG BASE_IMAGE=python:3.13-slim
FROM ${BASE_IMAGE}

# These come first, since a builder without BuildKit compares every file of the image at each step.
ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["/opt/mergejudge/bin/mergejudge"]
# "local" adds the engine for local: models.
ARG REQUIREMENTS=runner
COPY requirements/${REQUIREMENTS}.txt /src/requirements.txt

# git tells tracked files from ignored ones, and names the commit.
RUN apt-get update -qq \
 && apt-get install -y -qq --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/*

RUN python3 -m venv /opt/mergejudge \
 && /opt/mergejudge/bin/pip install --quiet --no-cache-dir --require-hashes --requirement /src/requirements.txt

# .dockerignore lets in only what the package is built from.
COPY . /src
RUN /opt/mergejudge/bin/pip install --quiet --no-cache-dir --no-deps --no-build-isolation /src
