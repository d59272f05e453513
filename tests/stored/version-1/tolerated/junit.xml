<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mergejudge" tests="3" failures="0" errors="0" skipped="0" time="0.797"><testsuite name="mergejudge" tests="3" failures="0" errors="0" skipped="0" time="0.797"><testcase name="verdict" classname="mergejudge"><system-out>GREEN: 2 of 2 steps passed (1 tolerated).</system-out></testcase><testcase name="greet/1" classname="task" time="0.377" file="skills/greet/evals/evals.json"><system-out>passed: 1/1 passed
pass: Says hello
  It is there.</system-out></testcase><testcase name="greet/2" classname="task" time="0.435" file="skills/greet/evals/evals.json"><system-out>tolerated: pre-existing: 0 of 2 trials passed, and 0 of 2 on the base
fail: Says goodbye
  It never gets to goodbye.</system-out></testcase></testsuite></testsuites>
