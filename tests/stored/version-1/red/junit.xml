<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mergejudge" tests="3" failures="2" errors="0" skipped="0" time="0.721"><testsuite name="mergejudge" tests="3" failures="2" errors="0" skipped="0" time="0.721"><testcase name="verdict" classname="mergejudge"><failure message="RED: 1 of 2 steps failed: backstop/tests.">RED: 1 of 2 steps failed: backstop/tests.</failure></testcase><testcase name="greet/1" classname="task" time="0.350" file="skills/greet/evals/evals.json"><system-out>passed: 1/1 passed
pass: Says hello
  It is there.</system-out></testcase><testcase name="backstop/tests" classname="backstop" time="0.372"><failure message="failed: 1 test failed">failed: 1 test failed
1 failed, 1 passed in 0.1s</failure></testcase></testsuite></testsuites>
