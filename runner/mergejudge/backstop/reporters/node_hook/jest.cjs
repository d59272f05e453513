// Reads the results that Jest's runCLI() returns, which are those of --json.
// The flags for a reporter or an output file would replace the user's own.
"use strict";

const { begin, unhook } = require("./results.cjs");

const RUNS_NO_TESTS = ["listTests", "showConfig", "clearCache"];

/** Returns @jest/core with a runCLI() that saves the results. */
function watch(core) {
  if (process.env.MERGEJUDGE_IN_TEST || typeof core.runCLI !== "function") return core;
  async function runCLI(options, ...rest) {
    if (process.env.MERGEJUDGE_IN_TEST || RUNS_NO_TESTS.some((name) => options[name])) {
      return core.runCLI(options, ...rest);
    }
    unhook();
    const end = begin();
    const finished = await core.runCLI(options, ...rest);
    end(() => finished.results.testResults.flatMap(testsOf), finished.globalConfig.bail);
    return finished;
  }
  // A copy, because the module's own exports cannot be replaced.
  const exported = { ...Object.getOwnPropertyDescriptors(core), runCLI: { value: runCLI, enumerable: true } };
  return Object.defineProperties({}, exported);
}

function testsOf(suite) {
  const file = suite.testFilePath;
  const project = suite.displayName ? [suite.displayName.name ?? suite.displayName] : [];
  const tests = suite.testResults.map((test) => ({
    file,
    titles: [...project, ...test.ancestorTitles, test.title],
    outcome: ["passed", "failed"].includes(test.status) ? test.status : "skipped",
    milliseconds: test.duration,
    message: test.failureMessages.join("\n"),
    wasRetried: test.invocations > 1,
  }));
  return suite.testExecError ? [...tests, { file, outcome: "failed", message: suite.failureMessage }] : tests;
}

module.exports = { watch };
