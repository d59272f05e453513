// Every Node process of the test command loads this first. It finds out whether the process is a test runner.
// The syntax is that of Node 10, since a file that Node cannot parse would stop the tests.
"use strict";

const fs = require("fs");
const Module = require("module");

const env = process.env;
// Runners that we have no reporter for. Their tests may start one that we have.
const OTHER_RUNNER = /\/node_modules\/(vitest|ava|tap|tape|jasmine|uvu|playwright|@playwright\/test)\//;

function mainScript() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch (error) {
    return "";
  }
}

/** Jest and Mocha are also started by other programs, such as react-scripts, so we wait until they are loaded. */
function watchLoadedModules() {
  const jest = require("./jest.cjs");
  const mocha = require("./mocha.cjs");
  const load = Module._load;
  Module._load = function (request) {
    const loaded = load.apply(this, arguments);
    if (request === "@jest/core") return jest.watch(loaded);
    if (/(^|\/)mocha(\.c?js)?$/.test(request)) mocha.watch(loaded);
    return loaded;
  };
}

function start() {
  const script = mainScript();
  if (env.MERGEJUDGE_EARLY_EXITS) require("./node_test.cjs").watchTestFile(script);
  else if (env.MERGEJUDGE_IN_TEST || env.PYTEST_CURRENT_TEST || env.NODE_TEST_CONTEXT || OTHER_RUNNER.test(script)) {
    require("./results.cjs").unhook();
  } else if (process.execArgv.includes("--test")) require("./node_test.cjs").watchRunner();
  else watchLoadedModules();
}

if (env.MERGEJUDGE_RESULTS && parseInt(process.versions.node, 10) >= 16 && require("worker_threads").isMainThread) {
  start();
}
