<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mergejudge" tests="4" failures="0" errors="0" skipped="0" time="0.634"><testsuite name="mergejudge" tests="4" failures="0" errors="0" skipped="0" time="0.634"><testcase name="verdict" classname="mergejudge"><system-out>GREEN: 3 of 3 steps passed.</system-out></testcase><testcase name="greet/1" classname="task" time="0.419" file="skills/greet/evals/evals.json"><system-out>passed: 1/1 passed
pass: Says hello
  It is there.</system-out></testcase><testcase name="check/holds" classname="check" time="0.352" file="eval_checks/holds.yaml"><system-out>passed: So it is.
pass: The skill says to greet warmly
  So it is.</system-out></testcase><testcase name="backstop/tests" classname="backstop" time="0.351"><system-out>passed: 2 passed, 0 failed, 0 skipped
2 passed in 0.1s</system-out></testcase></testsuite></testsuites>
