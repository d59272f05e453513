// Notes which probes ran, and the plain values that they saw. It runs in the user's tests, which may mock anything.
"use strict";

const { appendFileSync } = process.getBuiltinModule ? process.getBuiltinModule("fs") : require("fs");

const MAX_CALLS = 200; // of one probe
const MAX_ITEMS = 30;
const MAX_CHARS = 400;
const calls = new Map();

function isPlain(value, depth) {
  if (value === null || typeof value === "boolean" || typeof value === "string") return true;
  if (typeof value !== "object") return Number.isFinite(value);
  // Jest has its own Object, so the prototype is not compared.
  const parent = Object.getPrototypeOf(value);
  if (!depth || !(Array.isArray(value) || !parent || !Object.getPrototypeOf(parent))) return false;
  const keys = Object.keys(value);
  const own = (key) => Object.getOwnPropertyDescriptor(value, key).value; // a getter is not called
  return keys.length <= MAX_ITEMS && keys.every((key) => isPlain(own(key), depth - 1));
}

function literal(value) {
  const text = isPlain(value, 4) ? JSON.stringify(value) : null;
  return text && text.length <= MAX_CHARS ? text : null;
}

function saw(number, values, result) {
  calls.set(number, (calls.get(number) || 0) + 1);
  try {
    if (calls.get(number) <= MAX_CALLS) {
      appendFileSync(`${__dirname}/log`, `${JSON.stringify([number, values.map(literal), literal(result)])}\n`);
    }
  } catch (error) {
    // An error of ours must not change how the tests end.
  }
  return result;
}

function ran(number) {
  if (!calls.has(number)) saw(number, []);
}

module.exports = { ran, saw };
