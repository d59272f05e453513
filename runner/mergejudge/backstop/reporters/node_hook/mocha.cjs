// Listens to the events that Mocha sends to its reporter. Mocha has room for only one, which stays the user's.
"use strict";

const path = require("path");
const { begin, unhook } = require("./results.cjs");

const watched = new WeakSet();

function watch(Mocha) {
  const mocha = typeof Mocha === "function" ? Mocha.prototype : undefined;
  if (process.env.MERGEJUDGE_IN_TEST || typeof mocha?.loadFilesAsync !== "function" || watched.has(mocha)) return;
  watched.add(mocha);
  const { loadFilesAsync, run } = mocha;
  let outermost, end;

  /** A test may run another Mocha in the same process. */
  function isOurs(instance) {
    if (!outermost && !process.env.MERGEJUDGE_IN_TEST) {
      outermost = instance;
      unhook();
      end = begin();
    }
    return instance === outermost;
  }

  mocha.loadFilesAsync = async function (...options) {
    if (!isOurs(this)) return loadFilesAsync.apply(this, options);
    let file;
    this.suite.on("pre-require", (_, loading) => (file = loading));
    try {
      return await loadFilesAsync.apply(this, options);
    } catch (error) {
      end(() => [{ file: file && path.resolve(file), outcome: "failed", message: messageOf(error) }]);
      throw error;
    }
  };

  mocha.run = function (...options) {
    const ours = isOurs(this);
    const runner = run.apply(this, options);
    if (ours) listen(runner, (listTests) => end(listTests, this.suite.bail()));
    return runner;
  };
}

function listen(runner, end) {
  const ended = new Map(); // a test can fail after it has passed, as when it calls done() twice
  runner.on("pass", (test) => ended.set(test, { outcome: "passed" }));
  runner.on("pending", (test) => ended.set(test, { outcome: "skipped" }));
  runner.on("fail", (test, error) => ended.set(test, { outcome: "failed", message: messageOf(error) }));
  // First, because --exit and some reporters end the process on this event.
  runner.prependListener("end", () => end(() => [...ended].map(([test, ending]) => ({ ...testOf(test), ...ending }))));
}

function testOf(test) {
  return {
    file: test.file ?? test.parent?.file,
    titles: test.titlePath(),
    milliseconds: test.duration,
    isGroup: test.type !== "test",
    wasRetried: test.currentRetry?.() > 0,
  };
}

function messageOf(error) {
  return error?.stack ?? error?.message;
}

module.exports = { watch };
