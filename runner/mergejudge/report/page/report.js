"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const [failures, find, save, shown] = ["failures", "find", "save", "shown"].map((id) => document.getElementById(id));

function filter() {
  const steps = all(".step");
  const words = find.value.toLowerCase();
  for (const step of steps) {
    const isFilteredOut = failures.checked && step.dataset.label === "passed";
    step.hidden = isFilteredOut || !step.dataset.words.toLowerCase().includes(words);
  }
  shown.textContent = `${steps.filter((step) => !step.hidden).length} of ${steps.length}`;
}

// A grade that was marked as wrong, as an example for `mergejudge calibrate`. Its label is the opposite of the judge's.
function example(box) {
  const [grade, panel, step] = ["li", ".panel", ".step"].map((selector) => box.closest(selector));
  const text = (within, selector) => within.querySelector(selector)?.textContent ?? "";
  const parts = all(".work figure", panel).map((figure) => [figure.dataset.name, text(figure, "pre")]);
  const files = parts.filter(([name]) => name.startsWith("files/")).map(([name, content]) => [name.slice(6), content]);
  return {
    id: `${step.dataset.id} ${panel.querySelector("h3").firstChild.data.trim()} ${all("li", panel).indexOf(grade) + 1}`,
    task: text(step, ".task"),
    expected_output: text(step, ".expected"),
    reply: new Map(parts).get("reply") ?? "",
    tool_calls: new Map(parts).get("tool calls") ?? "",
    files: Object.fromEntries(files),
    assertion: text(grade, ".assertion"),
    label: grade.dataset.outcome === "pass" ? "fail" : "pass",
  };
}

function download() {
  const content = JSON.stringify(all(".wrong:checked").map(example), null, 2);
  const href = URL.createObjectURL(new Blob([content], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: "calibration.json" }).click();
}

if (save) {
  filter();
  failures.addEventListener("input", filter);
  find.addEventListener("input", filter);
  save.addEventListener("click", download);
  document.addEventListener("change", () => {
    const marked = all(".wrong:checked").length;
    save.disabled = !marked;
    save.textContent = `Save ${marked} marked grade${marked === 1 ? "" : "s"}`;
  });
  document.addEventListener("click", ({ target }) => {
    if (target.matches(".quote")) document.querySelector(`mark[data-quote="${target.dataset.quote}"]`)?.focus();
  });
}

for (const suite of all(".suite")) {
  const [change, words] = ["select", "input"].map((selector) => suite.querySelector(selector));
  suite.addEventListener("input", () => {
    for (const row of all("tr[data-change]", suite)) {
      const isOtherChange = change.value && row.dataset.change !== change.value;
      row.hidden = isOtherChange || !row.textContent.toLowerCase().includes(words.value.toLowerCase());
    }
  });
}
