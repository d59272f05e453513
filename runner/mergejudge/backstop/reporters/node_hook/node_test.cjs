// Reads the events that `node --test` sends to its reporters.
// A --test-reporter of ours would replace the default one, and is an error next to one that has no destination.
"use strict";

const fs = require("fs");
const path = require("path");
const { Readable } = require("stream");
const { begin, folder, unhook } = require("./results.cjs");

function watchRunner() {
  if (parseInt(process.versions.node, 10) < 20) return unhook(); // the events do not say enough
  const earlyExits = path.join(folder, `early-exits-${process.pid}`);
  process.env.MERGEJUDGE_EARLY_EXITS = earlyExits;
  const events = [];
  const emit = Readable.prototype.emit;
  let stream, end;
  Readable.prototype.emit = function (type, data) {
    if (typeof type === "string" && type.startsWith("test:") && this === (stream ??= this)) {
      end ??= begin();
      events.push({ type, data });
      if (type === "test:plan" && data.nesting === 0) end(() => testsOf(events, linesOf(earlyExits)));
    }
    return emit.apply(this, arguments);
  };
}

/** In the process of one test file. Node emits beforeExit unless process.exit() cuts the process short. */
function watchTestFile(file) {
  const earlyExits = process.env.MERGEJUDGE_EARLY_EXITS;
  const { appendFileSync } = fs;
  delete process.env.MERGEJUDGE_EARLY_EXITS;
  unhook();
  let ranOutOfWork = false;
  process.once("beforeExit", () => (ranOutOfWork = true));
  process.once("exit", () => {
    try {
      if (!ranOutOfWork) appendFileSync(earlyExits, `${file}\n`);
    } catch {
      // An error of ours must not change how the tests end.
    }
  });
}

function linesOf(file) {
  return fs.existsSync(file) ? fs.readFileSync(file, "utf8").split("\n") : [];
}

function testsOf(events, earlyExits) {
  const tests = [];
  const groups = [];
  const stderr = new Map();
  for (const { type, data } of events) {
    if (type === "test:start") groups[data.nesting] = data.name;
    if (type === "test:stderr") {
      const file = path.resolve(data.file);
      stderr.set(file, (stderr.get(file) ?? "") + data.message);
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const test = testOf(data, type === "test:fail", groups);
    // A group is a result only if it has an error of its own, as from a hook.
    const failsByItself = test.outcome === "failed" && data.details.error?.failureType !== "subtestsFailed";
    if (test.isGroup && !failsByItself) continue;
    // Node reports a file as one test if it crashed, or reported no test of its own.
    if (data.nesting === 0 && path.resolve(data.name) === data.file) {
      test.titles = [];
      if (test.outcome === "failed") test.message = stderr.get(data.file) ?? test.message;
      else if (earlyExits.includes(fs.realpathSync(data.file))) {
        test.outcome = "skipped";
        test.message = "the file called process.exit() before it reported a test";
      }
    }
    tests.push(test);
  }
  return tests;
}

function testOf(data, failed, groups) {
  const test = {
    file: data.file,
    titles: [...groups.slice(0, data.nesting), data.name],
    milliseconds: data.details.duration_ms,
    isGroup: data.details.type === "suite",
  };
  const excuse = [data.skip, data.todo].find((mark) => mark !== undefined && mark !== false);
  if (excuse !== undefined) return { ...test, outcome: "skipped", message: excuse === true ? "" : excuse };
  if (!failed) return { ...test, outcome: "passed" };
  const error = data.details.error;
  return { ...test, outcome: "failed", message: error?.cause?.stack ?? error?.message };
}

module.exports = { watchRunner, watchTestFile };
