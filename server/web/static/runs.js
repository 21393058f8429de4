// Shell calls and test runs: the verdict, and their rows in the timeline.

const VERDICTS = {
  passed: "Tested",
  doubtful: "Tests changed",
  failed: "Tests fail",
  untested: "Untested",
  unknown: "Result unknown",
  none: "No test run",
};
const OUTCOMES = { passed: "span.pill.good", failed: "span.pill.urgent", unknown: "span.pill.warn" };

/** Order entries as the journal does. In a fetched session, ids have an origin, and this workspace's own come last. */
function numberOf(id, head = state.review.head) {
  const { block, here, first } = DATA.numbering;
  const [number, origin = id && head >= first ? here : "0"] = (id ?? "e0").slice(1).split("@");
  return parseInt(origin, 16) * block + Number(number);
}

function resultOf({ outcome, tests, exit }) {
  if (!outcome) return exit ? `Exit ${exit}` : "";
  const parts = ["failed", "passed", "skipped"].filter((name) => tests?.[name]);
  const counted = parts.map((name) => `${amount(tests[name])} ${name}`).join(", ");
  if (outcome === "unknown") return counted ? `${counted}, result unknown` : "Result unknown";
  if (outcome === "failed" && !tests?.failed) return counted ? `Failed, with ${counted}` : "Failed";
  return counted || "Passed";
}

const resultPill = (call) => resultOf(call) && h(OUTCOMES[call.outcome] ?? "span.pill", resultOf(call));

function verdictNode() {
  const { verdict, commands } = state.review;
  const runs = commands.filter((call) => call.outcome);
  const last = (verdict.state === "failed" && runs.findLast((call) => call.outcome === "failed")) || runs.at(-1);
  return h(
    `p.verdict.${verdict.state}`,
    { id: "verdict" },
    h("b", VERDICTS[verdict.state]),
    h("span.grow", withCode(verdict.message)),
    last && button(".quiet.small", "Show the run", () => showCall(last)),
  );
}

function showCall(call) {
  const facts = {
    Purpose: call.description,
    Result: call.outcome && resultPill(call),
    "Exit status": call.exit === null ? "Not reported" : String(call.exit),
    Failed: call.failures?.map((name) => h("div.mono.prose", name)),
    Folder: call.folder,
    When: [when(call.time), call.turn && `, in turn ${call.turn}`],
    Changed: call.entries.length ? entryLinks(call.entries) : "No file",
  };
  openDialog(call.outcome ? "Test run" : "Command").show([
    h("pre.command.prose", `$ ${call.command}`),
    h(
      "dl",
      Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)]),
    ),
    call.output && [h("p.dim", "The end of its output:"), h("pre.command.prose", call.output)],
  ]);
}

function callRow(call) {
  return h(
    `button.step.call.${call.outcome ?? "plain"}`,
    { onclick: () => showCall(call), title: call.command },
    call.description && h("span.reason.clamp", call.description),
    h("span.mono.clip", `$ ${oneLine(call.command)}`),
    resultOf(call) && h("span.about", resultPill(call)),
  );
}

/** A row for each test run, and one that unfolds for each series of other commands that changed nothing. */
function callRows(calls) {
  const series = [];
  for (const call of calls.filter((each) => each.outcome || !each.entries.length)) {
    if (!call.outcome && series.length && !series.at(-1)[0].outcome) series.at(-1).push(call);
    else series.push([call]);
  }
  return series.map((some) => {
    if (some.length === 1) return callRow(some[0]);
    const onclick = () => row.replaceWith(h("div", some.map(callRow)));
    const row = h("button.step.call.plain", { onclick }, h("span.reason", `${plural(some.length, "command")}, no change`));
    return row;
  });
}

/** Return the timeline's entries and calls in the order in which they happened. Calls in a row come as one array. */
function inOrder(entries, calls) {
  const items = [];
  let next = 0;
  const callsBefore = (number) => {
    for (; next < calls.length && numberOf(calls[next].after) < number; next++) {
      const last = items.at(-1);
      if (Array.isArray(last) && last[0].turn === calls[next].turn) last.push(calls[next]);
      else items.push([calls[next]]);
    }
  };
  for (const entry of entries) {
    callsBefore(numberOf(entry.id));
    items.push(entry);
  }
  callsBefore(Infinity);
  return items;
}
