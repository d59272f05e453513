schema_version: 1
id: remainder
type: harness_judge
description: The cents that are left over are handed out one each, by arithmetic on whole numbers.
instructions: |
  Read how a bill is split. The remainder must be spread over the people, not dropped and not put on one person.
  No float may take part.
