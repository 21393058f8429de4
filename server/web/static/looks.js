// What is new since the last look, and what has been accepted or committed.

const lastLooks = new Map(); // for each session, the newest entry of the look before this one

/** Note that a review is shown. What was new when this tab first showed the session stays marked while it is open. */
function lookedAt({ session, head, turn }, seen) {
  if (!LIVE) return;
  if (!lastLooks.has(session)) lastLooks.set(session, seen || head);
  if (head > seen && !turn) call("seen", { session, head }).catch(() => {});
}

function isNew(id) {
  const since = lastLooks.get(state.review.session) ?? Infinity;
  const { accepted } = state.review;
  return numberOf(id) > (accepted && LIVE ? numberOf(accepted) : since);
}

const isNewHunk = (hunk) => !hunk.accepted && hunk.entries.some(isNew);
const newPill = () => h("span.pill.new", { title: `Made since ${newSince()}` }, "New");
const newSince = () => (state.review.accepted ? "you accepted the earlier work" : "you last looked");
const filePills = (file) => file.hunks.some(isNewHunk) && newPill();

function hunkPills(hunk) {
  const committed = "Git's HEAD has this change. Undoing it changes the file, and leaves the commit.";
  return [
    isNewHunk(hunk) && newPill(),
    hunk.accepted && h("span.pill", "Accepted"),
    hunk.committed && h("span.pill", { title: committed }, "Committed"),
  ];
}

/** Draw all that shows what is new, also in the files that have not changed. */
async function redrawMarks() {
  await refresh();
  for (const view of state.views.values()) view.drawHeader();
  redrawLines();
}

async function acceptUpTo(head) {
  const before = numberOf(state.review.accepted);
  const result = await call("accept", { head }).catch(complain);
  if (!result) return;
  lastLooks.set(state.review.session, state.review.head);
  await redrawMarks();
  if (head > before) toast(`Accepted up to ${result.accepted}.`, { action: "Take back", act: () => acceptUpTo(before) });
}

function acceptButton() {
  const { turn, entries, accepted, head } = state.review;
  if (!LIVE || turn) return null;
  const isDone = entries.every((entry) => numberOf(entry.id) <= numberOf(accepted));
  const label = isDone ? "Accepted" : "Accept";
  const title = "Mark the work that is shown as reviewed. No file changes.";
  return Object.assign(
    button("", label, () => acceptUpTo(head), icon("check"), h("span.roomy", label)),
    { disabled: isDone, title },
  );
}

/** The line that says how much is new, with the ways to see only that, or all again. */
function newsNode() {
  const { review } = state;
  const files = review.files.filter((file) => file.hunks.some(isNewHunk));
  const show = (only) => () => goToTurn(review.turn ?? null, only);
  if (review.new) {
    const said = review.accepted ? `The work up to ${review.accepted} is accepted` : "Work that is accepted";
    const text = `${said}${review.accepted ? ", and" : " is"} left out here.`;
    return h("p.news", h("span.grow", text), LIVE && button(".small", "Show all", show(false)));
  }
  if (!files.length) return null;
  const hunks = files.reduce((total, file) => total + file.hunks.filter(isNewHunk).length, 0);
  const places = () => shownViews().flatMap((view) => view.file.hunks.map((hunk, at) => ({ view, hunk, at })));
  const next = () => {
    const all = places();
    const here = all.findIndex(({ view, at }) => view === state.cursor?.view && at === state.cursor.hunk);
    const found = [...all.slice(here + 1), ...all].find(({ hunk }) => isNewHunk(hunk));
    if (found) (found.view.fold(false), goTo(found.view, found.at));
  };
  return h(
    "p.news",
    h("span.grow", h("b", `${plural(hunks, "hunk")} in ${plural(files.length, "file")}`), ` came since ${newSince()}.`),
    button(".small", "Go to the next", next),
    review.accepted && button(".small", "Show only these", show(true)),
  );
}

function transactionNode({ id, message, edits, files }) {
  const what = `${plural(edits, "staged edit")}${files.length ? ` in ${someOf(files)}` : ""}`;
  const text = `It has ${what}, which no file has yet. \`bet trx status\` lists it.`;
  return h("p.notice", h("b", `Transaction ${id} is still open${message ? `: ${oneLine(message)}` : ""}`), withCode(text));
}
