<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mergejudge" tests="2" failures="0" errors="0" skipped="0" time="1.092"><testsuite name="mergejudge" tests="2" failures="0" errors="0" skipped="0" time="1.092"><testcase name="verdict" classname="mergejudge"><system-out>GREEN (partial run): 1 of 1 step passed.</system-out></testcase><testcase name="greet/1" classname="task" time="0.678" file="skills/greet/evals/evals.json"><system-out>passed: 1/1 passed
pass: Says hello
  It is there.</system-out></testcase></testsuite></testsuites>
