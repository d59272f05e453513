"""The classic builder is never handed what only BuildKit understands."""

import pytest

from mergejudge.sandbox.dockerfile import Dockerfile
from tests.support import BLOCKED, FAILED


@pytest.mark.parametrize(
    ("text", "line", "feature"),
    [
        ("FROM a\nRUN <<EOF\necho hi\nEOF", 2, "a heredoc"),
        ("FROM a\nRUN cat <<EOF >/file\nFROM b\nEOF\nCMD serve", 2, "a heredoc"),
        ("FROM a\nrun set -e; \\\n  # why\n\n  python3 - <<-'PY'\n\tprint(1)\n\tPY\n", 2, "a heredoc"),
        ('FROM a\r\nRUN echo "it\'s" && cat > f << "END"\r\nx\r\nEND\r\n', 2, "a heredoc"),
        ("FROM a\nCOPY --chown=1 <<EOF /file\ntext\nEOF", 2, "a heredoc"),
        ("FROM a\n\nRUN \\\n  --mount=type=cache,target=/c true", 3, "RUN --mount"),
        ("# escape=`\nFROM a\nRUN `\n --network=none true", 3, "RUN --network"),
        ("FROM a\nCOPY --from=b --chmod=755 x y", 2, "COPY --chmod"),
        ("FROM a\nCOPY --link x y \\", 2, "COPY --link"),
        ("FROM a\nADD https://example.test/lib.git#v1 /lib", 2, "ADD of a git repository"),
        ("# syntax = acme/frontend\nFROM a", 1, "the syntax acme/frontend"),
        ("FROM a AS one\nRUN --mount=type=ssh true\nFROM a\nCOPY --from=one x y", 2, "RUN --mount"),
    ],
)
def test_a_feature_of_buildkit_is_found(text, line, feature):
    assert Dockerfile(text, {}).buildkit_feature() == (line, feature)


@pytest.mark.parametrize(
    "text",
    [
        "# syntax=docker/dockerfile:1.7-labs\nFROM a",
        "FROM a\n# syntax=acme/frontend",
        "FROM a\nRUN echo 'a <<EOF' \"b <<EOF\"\nEOF",
        "FROM a\nRUN echo $((1 << 4)) $(( 1 <<n ))",
        "FROM a\nRUN cat <<<EOF\nEOF",
        "FROM a\n# RUN --mount=type=cache <<EOF\nEOF",
        "FROM a\nRUN docker run \\\n  --mount type=bind a",
        "FROM a\nCOPY --from=b --chown=1 x y\nADD https://example.test/a.tgz .gitignore /",
        "FROM a AS dev\nRUN --mount=type=ssh true\nFROM a",
    ],
)
def test_there_is_no_false_alarm(text):
    assert Dockerfile(text, {}).buildkit_feature() is None


def test_a_heredoc_is_blocked_by_name_before_it_is_built(build, fake_engine):
    ran = build("FROM a\nWORKDIR /app\nRUN <<EOF\necho hi >page\nEOF\n")
    assert (ran.verdict, fake_engine.builds) == (BLOCKED, [])
    assert "needs BuildKit for a heredoc on line 3 of web/Dockerfile. Build it in an earlier step" in ran.reason


def test_a_build_that_fails_is_the_changes_fault_whatever_its_header_and_arguments(build, fake_engine):
    ran = build("# syntax=docker/dockerfile:1\nFROM --platform=$BUILDPLATFORM a\nARG TARGETARCH\nRUN echo $((1 << 2))")
    assert (ran.verdict, fake_engine.builds[0].args) == (
        FAILED,
        {"BUILDPLATFORM": "linux/arm64", "TARGETARCH": "arm64"},
    )
    assert fake_engine.builds[0].dockerfile.startswith("ARG BUILDPLATFORM\nARG TARGETARCH\nFROM --platform")


def test_a_build_that_fails_with_a_pointer_in_its_context_is_blocked(build, repo):
    repo.write("web/model.bin", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n")
    ran = build("FROM a\nCOPY . .")
    assert (ran.verdict, "it was built without a file in Git LFS (set lfs: true" in ran.reason) == (BLOCKED, True)
    repo.write("web/.dockerignore", "*.bin")
    assert build("FROM a\nCOPY . .").verdict == FAILED


def test_what_the_engine_itself_leaves_to_buildkit_is_blocked(build, fake_engine):
    fake_engine.build_error = 'failed to process "${A#v}": unsupported modifier (#) in substitution'
    ran = build("FROM a\nENV B=${A#v}")
    assert (ran.verdict, "needs BuildKit for web/Dockerfile" in ran.reason) == (BLOCKED, True)


@pytest.mark.parametrize(
    ("last", "target", "built"),
    [
        ("COPY --from=Tools x y", None, ["base", "tools", "app"]),
        ("RUN true", None, ["base", "app"]),
        ("COPY --from=2 x y", None, ["base", "test", "tools", "app"]),
        ("RUN true", "test", ["base", "test"]),
        ("RUNN true", "test", ["base", "test", "tools", "app"]),
    ],
)
def test_only_the_stages_that_are_needed_are_built_and_each_is_labelled(last, target, built):
    text = f"ARG ON=base\nFROM a AS base\nFROM base AS test\nFROM b \\\n AS tools\nFROM ${{ON}} AS app\n{last}"
    lines = Dockerfile(text, {}, target).for_the_classic_builder([], {"run": "1"}).splitlines()
    assert [lines[n - 1].split()[-1] for n, line in enumerate(lines) if line == "LABEL run=1"] == built
