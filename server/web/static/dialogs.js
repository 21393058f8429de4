// Dialogs: their frame, an entry, and the list of sessions.

/** Only one is open at a time. The last action gets the focus, unless it is dangerous. */
function openDialog(title, { slim, onclose } = {}) {
  document.querySelector("dialog")?.close();
  const content = h("div.content", { tabindex: -1, autofocus: "" }, h("p.empty", "Loading\u2026"));
  const note = h("span.dim.grow");
  const footer = h("footer", note);
  const close = () => node.close();
  const header = h("header", h("h2.grow.clamp", title), button(".quiet.bare", "Close", close, icon("close")));
  const events = { onclose: () => (node.remove(), onclose?.()), onpointerdown: ({ target }) => target === node && close() };
  const node = h(slim ? "dialog.slim" : "dialog", { "aria-label": title, ...events }, header, content, footer);
  document.body.appendChild(node).showModal();
  return {
    close,
    isOpen: () => node.open,
    lazily: lazyWithin(content),
    note: (text) => fill(note, text),
    offer(actions) {
      const buttons = actions.filter(Boolean);
      const hadFocus = footer.contains(document.activeElement);
      arrange(footer, [note, ...buttons]);
      if (hadFocus && !footer.contains(document.activeElement)) content.focus();
    },
    show(body, actions = []) {
      fill(content, body);
      this.offer(actions);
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
  if (inOtherTurn(entry)) return `This is the work of turn ${entry.turn}.`;
  if (entry.other) return "This is not the session's work.";
  if (isUncertain(entry))
    return `This may be someone else's work. Undoing the ${subject()} brings back what it deleted, and leaves the rest.`;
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
    LIVE && inOtherTurn(entry) && button("", `View turn ${entry.turn}`, () => (dialog.close(), goToTurn(entry.turn))),
    undoable && button("", "Undo entry", () => proposeUndo({ scope: "entry", id }), icon("undo"), "Undo entry"),
    state.review.redoable.includes(id) &&
      button("", "Redo", () => proposeUndo({ scope: "redo", id }), icon("redo"), "Redo"),
  ];
  const facts = [entry.model, entry.tool ?? entry.kind, when(entry.time)].map((fact) => fact && h("span", fact));
  const lined = entry.files.filter((file) => !file.private);
  try {
    const diffs = await source.entry(id);
    const body = [
      h("p.facts", h("b", who), facts, entryPills(entry)),
      (reason.length > 150 || reason.includes("\n")) && entry.message && h("p.prose", entry.message),
      turn?.prompt && h("div.prompt", h("h3", `Turn ${turn.number}`), h("p.prose", turn.prompt)),
      entry.command && h("pre.command.prose", `$ ${entry.command}`),
      entry.declarations?.map(declarationFacts),
      aside && h("p.dim", aside + (diffs || !lined.length ? "" : " The report leaves its lines out.")),
      isAdapted(entry) && h("p.notice", "This was adapted to later changes, such as a formatter, a rename or a move."),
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

function sessionList(sessions) {
  const row = (session) => {
    const onclick = () => {
      document.querySelector("dialog")?.close();
      location.hash = new URLSearchParams({ session: session.id });
    };
    // This list knows nothing of gaps, so a count of undone entries could read as a session that is all undone.
    const size = plural(session.entries, "entry", "entries");
    return h(
      "button.session",
      { onclick, "aria-current": session.id === state.review?.session },
      h("span.clip", session.agent && h("b", oneLine(session.agent) + " "), h("span.dim", oneLine(session.id))),
      session.prompt && h("span.clip", session.prompt),
      h(
        "span.facts",
        [when(session.started), size, plural(session.files, "file")].map((fact) => h("span", fact)),
        hasUnsaved(session.id) && h("span.pill.warn", "Unsaved comment"),
      ),
    );
  };
  return h("div", sessions.map(row));
}

const focusChoice = (list) => (list.querySelector("[aria-current=true]") ?? list.querySelector(".session"))?.focus();

async function showSessions() {
  const dialog = openDialog("Sessions", { slim: true });
  try {
    const list = sessionList((await call("sessions")).sessions);
    dialog.show(list);
    focusChoice(list);
  } catch (error) {
    dialog.fail(error);
  }
}

// Any list of sessions or turns follows the arrow keys, Home and End. Its rows are buttons, so Enter chooses one.
document.addEventListener("keydown", (event) => {
  const rows = [...(event.target.closest?.("dialog, #summary")?.querySelectorAll("button.session") ?? [])];
  const at = rows.indexOf(event.target);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: rows.length - 1 }[event.key];
  if (!rows.length || to === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  rows[Math.min(Math.max(to, 0), rows.length - 1)].focus();
});
