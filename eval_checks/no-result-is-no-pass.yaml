schema_version: 1
id: no-result-is-no-pass
type: harness_judge
description: This change lets nothing pass that was not run, read and graded.
instructions: >
  Read the diff under runner/. Fail if it catches an error, skips a case or supplies a default in a way that can end in PASS
  or GREEN, or that records an outage as FAIL. Raising NoResult or Blocked is the right way.
