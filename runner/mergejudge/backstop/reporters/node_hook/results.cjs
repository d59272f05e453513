// Saves the results of one run of a runner, in the form that own_format.py reads.
"use strict";

const fs = require("fs");
const path = require("path");

// Read now, because a test may change the environment or replace these functions.
const { MERGEJUDGE_PLUGINS: plugins, MERGEJUDGE_RESULTS: folder, MERGEJUDGE_ROOT: root } = process.env;
const { writeFileSync } = fs;
const MAX_MESSAGE = 10000;

/** Leaves the tests with the user's own environment, so that a runner which a test starts reports nothing. */
function unhook() {
  const env = process.env;
  const options = (env.NODE_OPTIONS ?? "").replace(env.MERGEJUDGE_NODE_OPTION, "").trim();
  if (options) env.NODE_OPTIONS = options;
  else delete env.NODE_OPTIONS;
  if (env.PATH) env.PATH = env.PATH.split(":").filter((entry) => !entry.startsWith(`${plugins}/`)).join(":");
  env.MERGEJUDGE_IN_TEST = "1";
}

function withoutRoot(text) {
  return String(text).split(`file://${root}/`).join("").split(`${root}/`).join("").split(root).join(".");
}

/** `titles` are those of the groups and then of the test. A whole file has none, and a group or hook has `isGroup`. */
function result({ file, titles = [], outcome, milliseconds, message, wasRetried }) {
  return {
    file: file ? path.relative(root, file.replace(/^file:\/\//, "")) : null,
    titles: titles.map(withoutRoot),
    outcome,
    seconds: (milliseconds || 0) / 1000,
    message: withoutRoot(message ?? "").slice(0, MAX_MESSAGE),
    was_retried: Boolean(wasRetried),
  };
}

/** Python refuses half of a surrogate pair. */
function wellFormed(_, value) {
  return typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "?") : value;
}

/** Returns the function that ends the run. Until then the file is empty, which shows a run that was cut off. */
function begin() {
  const file = path.join(folder, `node-${Date.now()}-${process.pid}.json`);
  const write = (text) => {
    try {
      writeFileSync(file, text());
    } catch {
      // An error of ours must not change how the tests end.
    }
  };
  write(() => "");
  return (listTests, bails = false) =>
    write(() => {
      const tests = listTests();
      const stopsOthers = (test) => test.outcome === "failed" && (bails || test.isGroup || !test.titles?.length);
      return JSON.stringify({ tests: tests.map(result), ran_every_test: !tests.some(stopsOthers) }, wellFormed);
    });
}

module.exports = { begin, folder, unhook };
