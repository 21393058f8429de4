// Undo and redo: the preview, the ways through a conflict, and the report of how it went.

const WAYS = {
  skip: { name: "Skip the conflicts", does: "Undo only what does not conflict.", go: "Undo the rest" },
  merge: { name: "Write conflict markers", does: "Keep both versions, for you to edit.", go: "Undo with markers" },
  force: { name: "Force", does: "Overwrite the lines that conflict.", go: "Undo anyway" },
};

/** Return the rollback that Redo reverses. What the agent itself undid is redone from the timeline only. */
function lastUndo() {
  const own = new Set(state.review.entries.map((entry) => entry.id));
  return state.review.redoable.findLast((id) => {
    const entry = state.entries.get(id);
    if (state.review.turn && !entry.targets?.some((target) => own.has(target))) return false;
    return (entry.other && !inOtherTurn(entry)) || ["review", "undo"].includes(entry.tool);
  });
}

const proposeRedo = () =>
  lastUndo() ? proposeUndo({ scope: "redo", id: lastUndo() }) : toast("There is nothing to redo.");

/** Say how an undo or redo went. An undo of all that is shown answers for all that the refreshed review still has. */
function announce(result, scope) {
  const [redo, whole, id] = [scope === "redo", scope === "session", result.event_id];
  const done = redo ? "redone" : "undone";
  const { gaps, adapted } = result;
  const fitted = adapted ? ` It was adapted to later changes in ${someOf(adapted)}.` : "";
  if (whole) $("main").scrollTop = 0;
  if (gaps.length) {
    const act = () => openDialog(`What ${id} left`).show(gapsCard(gaps, `Not ${done}`));
    const left = `${plural(gaps.length, "gap remains", "gaps remain")}`;
    const text = `Not everything was ${done}: ${left}. Recorded as ${id}.${fitted}`;
    return toast(text, { action: "Show", act, failed: true });
  }
  const again = redo ? {} : { action: "Redo", act: () => proposeUndo({ scope: "redo", id }) };
  if (whole && (state.review.gaps.length || state.review.warnings.length)) {
    const text = `Recorded as ${id}, but changes may remain. See the top of the review.${fitted}`;
    return toast(text, { ...again, failed: true });
  }
  const look = adapted && state.entries.has(id) && { action: "Show", act: () => showEntry(id) };
  toast(`${redo ? "Redone" : "Undone"}, and recorded as ${id}.${fitted}`, look || again);
}

const someOf = (paths) =>
  paths.slice(0, 2).map(oneLine).join(", ") + (paths.length > 2 ? ` and ${amount(paths.length - 2)} more` : "");
const overwrittenIn = ({ diffs }) => diffs.reduce((total, diff) => total + diff.overwritten.length, 0);

/** What one way would do, or why it would do nothing. */
function previewNodes(proposal, target, lazily) {
  const { diffs, refusal, adapted } = proposal;
  const gaps = gapsCard(proposal.gaps, `Will not be ${target.scope === "redo" ? "redone" : "undone"}`);
  if (refusal) {
    const why = refusal.code === "not_found" ? "All that is left to undo is in conflict." : explain(refusal);
    return [h("p.notice", h("b", "This way would change nothing"), withCode(why)), gaps];
  }
  const warnings = new Set([...proposal.warnings, ...(target.scope === "session" ? state.review.warnings : [])]);
  const lost = overwrittenIn(proposal);
  const marked = diffs.map((diff) => ({ ...diff, adapted: adapted.includes(diff.path) }));
  const weight = (diff) => (diff.overwritten.length ? 2 : Number(diff.adapted));
  marked.sort((a, b) => weight(b) - weight(a));
  return [
    gaps,
    warnings.size &&
      h("p.notice", adapted.length && h("b", "Adapted to later changes"), withCode([...warnings].join("\n"))),
    privateCard(proposal.private, PRIVATE_PLANNED),
    lost &&
      h(
        "p",
        h("b", `${plural(lost, "line")} of later work will be overwritten.`),
        " The diff marks each one with ",
        h("span.later-mark", "later work"),
      ),
    diffs.length
      ? h("p.dim", `This is what will change in ${diffs.length > 1 ? plural(diffs.length, "file") : "this file"}:`)
      : !proposal.private.length && h("p.dim", "No file will change."),
    plainFiles(marked, lazily),
  ];
}

function conflictNode(conflict) {
  const [first, ...reasons] = conflict.split("\n");
  const why = reasons.length ? reasons.map((reason) => reason.trim()).join("\n") : first;
  return h("p.notice.urgent", h("b", "Other work is in the way"), why);
}

/** A radio button for each way through a conflict, with the gist of its outcome. */
function wayChooser(ways, chosen, choose) {
  const option = (proposal) => {
    const { name, does } = WAYS[proposal.way];
    const radio = h("input", { type: "radio", name: "way", "aria-label": name, onchange: () => choose(proposal) });
    radio.checked = proposal === chosen;
    const lost = overwrittenIn(proposal);
    const outcome = [
      `Changes ${plural(proposal.diffs.length + proposal.private.length, "file")}`,
      lost && `overwrites ${plural(lost, "line")}`,
      proposal.gaps.length && `leaves ${plural(proposal.gaps.length, "gap")}`,
    ];
    const gist = proposal.refusal ? "Would change nothing" : outcome.filter(Boolean).join(", ");
    return h("label.way", radio, h("b", name), h("span.dim", does), h("span", gist));
  };
  return h("div.ways", { role: "radiogroup", "aria-label": "Ways through the conflict" }, ways.map(option));
}

/** Show what an undo would do. The server then does just that, or refuses. */
async function proposeUndo(what) {
  const target = { session: state.review.session, turn: state.review.turn ?? null, ...what };
  const redo = target.scope === "redo";
  const whose = target.turn ? turnName().toLowerCase() : "the session";
  const titles = {
    hunk: "Undo this hunk?",
    file: `Undo what ${whose} did to this file?`,
    entry: `Undo ${target.id}?`,
    session: target.turn ? `Undo ${whose}?` : "Undo the whole session?",
    redo: `Redo what ${target.id} undid?`,
  };
  const dialog = openDialog(titles[target.scope]);
  const failed = (error) =>
    dialog.fail(
      error,
      button(".primary", "Refresh the review", () => (dialog.close(), refresh())),
    );
  const confirm = async ({ currentTarget }, { seal, way }) => {
    for (const control of currentTarget.closest("dialog").querySelectorAll("input")) control.disabled = true;
    currentTarget.disabled = true;
    const result = await call("undo", { ...target, seal, way }).catch(failed);
    if (!result) return;
    await refresh();
    dialog.close();
    $("main").focus({ preventScroll: true });
    announce(result, target.scope);
  };
  const preview = h("div.preview");
  const choose = (proposal) => {
    const { way, conflict } = proposal;
    const label = redo ? (conflict ? "Redo anyway" : "Redo") : conflict ? WAYS[way].go : "Undo";
    const go = button(way === "force" ? ".danger" : ".primary", label, (event) => confirm(event, proposal));
    go.disabled = Boolean(proposal.refusal);
    fill(preview, previewNodes(proposal, target, dialog.lazily));
    const actions = [button("", "Cancel", dialog.close), go];
    dialog.offer(actions);
    return actions;
  };
  try {
    const proposal = await call("propose", target);
    const ways = [...proposal.other_ways, proposal];
    const first = ways.find((way) => !way.refusal);
    const chooser = ways.length > 1 && wayChooser(ways, first, choose);
    dialog.note(redo ? "" : "Redo reverses this.");
    dialog.show([proposal.conflict && conflictNode(proposal.conflict), chooser, preview], choose(first));
    if (chooser) chooser.querySelector(":checked").focus();
  } catch (error) {
    failed(error);
  }
}
