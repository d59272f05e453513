schema_version: 1
id: docs-follow-the-change
type: harness_judge
description: The manual is still true after this change.
instructions: >
  Read the diff. For each flag, setting, limit, default or file format that it adds, changes or removes, search README.md and
  docs/. Fail if one of them now says something false, or if a new flag or setting is in none. A change that touches none passes.
