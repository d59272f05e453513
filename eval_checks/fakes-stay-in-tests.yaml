schema_version: 1
id: fakes-stay-in-tests
type: harness_judge
description: This change puts no fake, stub or hard-coded result into the product.
instructions: >
  Read the diff under runner/ and action/. Fail if it adds a branch that only a test takes, a canned model reply or grade, or
  a function that reports success without doing its work.
