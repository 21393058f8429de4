// An entry, a preview of an undo, and the list of sessions.

/** Only one is open at a time. The last action gets the focus, unless it is dangerous. */
function openDialog(title, { slim } = {}) {
  document.querySelector("dialog")?.close();
  const content = h("div.content", { tabindex: -1, autofocus: "" }, h("p.empty", "Loading\u2026"));
  const footer = h("footer");
  const note = h("span.dim.grow");
  const close = () => node.close();
  const header = h("header", h("h2.grow.clamp", title), button(".quiet.bare", "Close", close, icon("close")));
  const events = { onclose: () => node.remove(), onpointerdown: ({ target }) => target === node && close() };
  const node = h(slim ? "dialog.slim" : "dialog", { "aria-label": title, ...events }, header, content, footer);
  document.body.appendChild(node).showModal();
  return {
    close,
    lazily: lazyWithin(content),
    note: (text) => fill(note, text),
    show(body, actions = []) {
      const buttons = actions.filter(Boolean);
      fill(content, body);
      fill(footer, buttons.length && [note, buttons]);
      (footer.querySelector(".primary") ?? content).focus();
    },
    fail(error, ...actions) {
      this.note("");
      this.show(errorNodes(error), actions);
    },
  };
}

function errorNodes({ message, hint, gaps }) {
  return [h("p.notice.urgent", h("b", withCode(message)), withCode(hint)), gapsCard(gaps, "Gaps")];
}

function plainFiles(diffs, lazily) {
  return diffs.map((diff, n) => {
    if (n < 5) return plainFile(diff, lazily);
    const holder = h("div");
    holder.style.height = `${HEADER_HEIGHT + (diff.added + diff.removed) * ROW_HEIGHT}px`;
    return lazily(holder, () => holder.replaceWith(plainFile(diff, lazily)));
  });
}

function declarationFacts(declared) {
  const facts = {
    Declared: `${declared.kind}, of ${declared.target ? `${declared.target} in ` : ""}${declared.target_file}`,
    Rationale: declared.rationale,
    Risk: declared.risk_level,
    Source: declared.provenance,
    Tests: declared.test_files.join(", "),
  };
  return h(
    "dl",
    Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd.prose", value)]),
  );
}

function authorOf(entry) {
  if (entry.suspects?.length) return `Perhaps session ${entry.suspects.join(" or ")}`;
  if (!entry.session) return "Not through bet";
  return `${entry.agent ?? "An unknown agent"}${entry.other ? `, session ${entry.session}` : ""}`;
}

/** Say why an entry cannot be undone from this review, if that is because of who made it. */
function asideOn(entry) {
  if (isGit(entry)) return "git made this when it moved HEAD.";
  if (entry.other) return "This is not the session's work.";
  if (isUncertain(entry))
    return "This may be someone else's work. Undoing the session brings back what it deleted, and leaves the rest.";
}

async function showEntry(id) {
  const entry = state.entries.get(id);
  const reason = reasonOf(entry);
  const dialog = openDialog(`${id}: ${reason}`);
  markInTimeline([id]);
  const turn = turnOf(entry);
  const [who, aside] = [authorOf(entry), asideOn(entry)];
  const hunks = [...state.views.values()].map((view) => [
    view,
    view.file.hunks.findIndex((hunk) => hunk.entries.includes(id)),
  ]);
  const [view, hunk] = hunks.find(([, number]) => number >= 0) ?? [];
  const undoable =
    LIVE && !aside && !entry.undone && !onlyGaps(entry) && !["rollback", "snapshot"].includes(entry.kind);
  const actions = [
    view && button("", "Show in the net change", () => (dialog.close(), view.fold(false), goTo(view, hunk))),
    undoable && button("", "Undo entry", () => proposeUndo({ scope: "entry", id }), icon("undo"), "Undo entry"),
    state.review.redoable.includes(id) &&
      button("", "Redo", () => proposeUndo({ scope: "redo", id }), icon("redo"), "Redo"),
  ];
  const lined = entry.files.filter((file) => !file.private);
  try {
    const diffs = await source.entry(id);
    const body = [
      h("p.facts", h("b", who), h("span", entry.tool ?? entry.kind), h("span", when(entry.time)), entryPills(entry)),
      (reason.length > 150 || reason.includes("\n")) && entry.message && h("p.prose", entry.message),
      turn?.prompt && h("div.prompt", h("h3", `Turn ${turn.number}`), h("p.prose", turn.prompt)),
      entry.command && h("pre.command.prose", `$ ${entry.command}`),
      entry.declarations?.map(declarationFacts),
      aside && h("p.dim", aside + (diffs || !lined.length ? "" : " The report leaves its lines out.")),
      gapsCard(gapsOf(entry), "Gaps"),
      privateCard(privateFiles(entry), PRIVATE_DONE),
      diffs
        ? plainFiles(diffs, dialog.lazily)
        : lined.map((file) => h("p.facts", letter(file.change), pathName(file), counts(file))),
    ];
    dialog.show(body, actions);
  } catch (error) {
    dialog.fail(error);
  }
}

/** What the agent itself undid is redone from the timeline only. */
const lastUndo = () =>
  state.review.redoable.findLast((id) => state.entries.get(id).other || state.entries.get(id).tool === "review");
const proposeRedo = () =>
  lastUndo() ? proposeUndo({ scope: "redo", id: lastUndo() }) : toast("There is nothing to redo.");

/** Say how an undo or redo went. An undo of the session answers for all that the refreshed review still has. */
function announce(result, scope) {
  const [redo, whole, id] = [scope === "redo", scope === "session", result.event_id];
  const done = redo ? "redone" : "undone";
  const gaps = result.gaps;
  if (whole) $("main").scrollTop = 0;
  if (gaps.length) {
    const act = () => openDialog(`What ${id} left`).show(gapsCard(gaps, `Not ${done}`));
    const left = `${plural(gaps.length, "gap remains", "gaps remain")}`;
    return toast(`Not everything was ${done}: ${left}. Recorded as ${id}.`, { action: "Show", act, failed: true });
  }
  const again = redo ? {} : { action: "Redo", act: () => proposeUndo({ scope: "redo", id }) };
  if (whole && (state.review.gaps.length || state.review.warnings.length))
    return toast(`Recorded as ${id}, but changes may remain. See the top of the review.`, { ...again, failed: true });
  toast(`${redo ? "Redone" : "Undone"}, and recorded as ${id}.`, again);
}

/** Show what an undo would do. The server then does just that, or refuses. */
async function proposeUndo(target) {
  const redo = target.scope === "redo";
  const verb = redo ? "Redo" : "Undo";
  const titles = {
    hunk: "Undo this hunk?",
    file: "Undo the session's changes to this file?",
    entry: `Undo ${target.id}?`,
    session: "Undo the whole session?",
    redo: `Redo what ${target.id} undid?`,
  };
  const dialog = openDialog(titles[target.scope]);
  const failed = (error) =>
    dialog.fail(
      error,
      button(".primary", "Refresh the review", () => (dialog.close(), refresh())),
    );
  const confirm = async ({ currentTarget }, { seal, conflict }) => {
    currentTarget.disabled = true;
    const result = await call("undo", { ...target, seal, force: Boolean(conflict) }).catch(failed);
    if (!result) return;
    await refresh();
    dialog.close();
    $("main").focus({ preventScroll: true });
    announce(result, target.scope);
  };
  try {
    const proposal = await call("propose", target);
    const { conflict, diffs } = proposal;
    const whole = target.scope === "session";
    const gaps = proposal.gaps;
    const warnings = new Set([...(conflict ? [] : proposal.warnings), ...(whole ? state.review.warnings : [])]);
    const [first, ...reasons] = conflict?.split("\n") ?? [];
    const why = reasons.length ? reasons.map((reason) => reason.trim()).join("\n") : first;
    const body = [
      conflict &&
        h("p.notice.urgent", h("b", "Other work is in the way"), `${why}\nGoing ahead overwrites it, as shown below.`),
      gapsCard(gaps, `Will not be ${redo ? "redone" : "undone"}`),
      [...warnings].map(warningNode),
      privateCard(proposal.private, PRIVATE_PLANNED),
      diffs.length
        ? h("p.dim", `This is what will change in ${diffs.length > 1 ? plural(diffs.length, "file") : "this file"}:`)
        : !proposal.private.length && h("p.dim", "No file will change."),
      plainFiles(diffs, dialog.lazily),
    ];
    const go = button(conflict ? ".danger" : ".primary", conflict ? `${verb} anyway` : verb, (event) =>
      confirm(event, proposal),
    );
    dialog.note(redo ? "" : "Redo reverses this.");
    dialog.show(body, [button("", "Cancel", dialog.close), go]);
  } catch (error) {
    failed(error);
  }
}

async function showSessions() {
  const dialog = openDialog("Sessions", { slim: true });
  const row = (session) => {
    const onclick = () => (dialog.close(), (location.hash = new URLSearchParams({ session: session.id })));
    // This list knows nothing of gaps, so a count of undone entries could read as a session that is all undone.
    const size = plural(session.entries, "entry", "entries");
    return h(
      "button.session",
      { onclick, "aria-current": session.id === state.review.session },
      h("span.clip", session.agent && h("b", oneLine(session.agent) + " "), h("span.dim", oneLine(session.id))),
      session.prompt && h("span.clip", session.prompt),
      h(
        "span.facts",
        [when(session.started), size, plural(session.files, "file")].map((fact) => h("span", fact)),
      ),
    );
  };
  await call("sessions").then(
    ({ sessions }) => dialog.show(h("div", sessions.map(row))),
    (error) => dialog.fail(error),
  );
}
