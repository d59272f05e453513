<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mergejudge" tests="3" failures="0" errors="2" skipped="0" time="0.531"><testsuite name="mergejudge" tests="3" failures="0" errors="2" skipped="0" time="0.531"><testcase name="verdict" classname="mergejudge"><error message="YELLOW: The bar moved: an assertion of greet/1 was removed or reworded. greet/1: passed only after a critique.">YELLOW: The bar moved: an assertion of greet/1 was removed or reworded. greet/1: passed only after a critique.</error></testcase><testcase name="greet/1" classname="task" time="0.318" file="skills/greet/evals/evals.json"><error message="healed: passed only after a critique, on attempt 2">healed: passed only after a critique, on attempt 2
fail: Says hello
  It never gets to hello.</error></testcase><testcase name="greet/salute" classname="trigger" time="0.237" file="skills/greet/evals/evals.json"><system-out>passed: it should load the skill, and did in 2 of 2 runs
pass: The agent loads the skill
  it should load the skill, and did in 2 of 2 runs</system-out></testcase></testsuite></testsuites>
