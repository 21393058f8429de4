// The keyboard. Keys act on the hunk under the cursor, or once that has scrolled away, on the first in sight.

function onScreen(node) {
  if (!node) return false; // a folded hunk has none
  const [box, frame] = [node.getBoundingClientRect(), $("main").getBoundingClientRect()];
  return box.height > 0 && box.bottom > frame.top + 24 && box.top < frame.bottom;
}

/** `found` is set if the cursor had to be put somewhere first. */
function cursor() {
  const { view, hunk } = state.cursor ?? {};
  const loading = view && !view.closed && !view.diff;
  if (view && (loading || onScreen(view.closed ? view.node : (view.hunks[hunk] ?? view.node)))) return { view, hunk };
  const first = firstOnScreen();
  if (!first) return null;
  setCursor(first, first.stops().find((n) => onScreen(first.hunks[n])) ?? first.stops()[0]);
  return { ...state.cursor, found: true };
}

const atCursor = (act) => () => {
  const at = cursor();
  if (at) act(at.view, at.hunk, at.found);
};

const moveByHunk = (step) =>
  atCursor((view, hunk, found) => {
    const stops = shownViews().flatMap((each) => each.stops().map((n, at) => [each, n, at]));
    const here = stops.findLastIndex(([each, n, at]) => each === view && (!at || n <= hunk));
    const [next, n, at] = stops[found ? here : here + step] ?? stops[here];
    goTo(next, at ? n : undefined);
  });

const moveByFile = (step) =>
  atCursor((view, _, found) => {
    const views = shownViews();
    const unreached = found && view.node.getBoundingClientRect().top > $("main").getBoundingClientRect().top + 1;
    goTo(views[views.indexOf(view) + (unreached ? 0 : step)] ?? view);
  });

function currentRow(view, hunk) {
  for (const chunk of view.hunks[hunk]?.querySelectorAll(".chunk") ?? []) if (onScreen(chunk)) lazily.now(chunk);
  return (
    view.node.querySelector(".row.current") ??
    view.hunks[hunk]?.querySelector(".row:has(.add)") ??
    view.hunks[hunk]?.querySelector(".changed")
  );
}

const moveByLine = (step) =>
  atCursor((view, hunk) => {
    const rows = [...view.node.querySelectorAll(".row")];
    const here = currentRow(view, hunk);
    const row = (here?.matches(".current") && rows[rows.indexOf(here) + step]) || here;
    if (!row) return;
    setCursor(view, Math.max(view.hunks.indexOf(row.closest(".hunk")), 0));
    makeCurrent($("files"), ".row", row);
    row.scrollIntoView({ block: "nearest" });
  });

function commentHere(view, hunk) {
  const row = !view.closed && currentRow(view, hunk);
  const cell = row && [...row.querySelectorAll("[data-side]")].at(-1);
  if (cell) startComment(view, cell.dataset.side, Number(cell.dataset.line), row);
}

function expandHere(view, hunk) {
  const blocks = view.diff?.blocks.filter((block) => block[4] === hunk && !view.aids.hides(block)) ?? [];
  if (!blocks.length) return;
  let [from, to] = [blocks[0][2] - CONTEXT, blocks.at(-1)[2] + blocks.at(-1)[3] + CONTEXT];
  while (view.revealed.has(from - 1)) from--;
  while (view.revealed.has(to)) to++;
  view.reveal(from - STEP, to + STEP);
  view.hunks[hunk].scrollIntoView({ block: "center" });
}

function tickAndGoOn(view) {
  view.setViewed(!view.file.viewed);
  const views = shownViews();
  const next = view.file.viewed && views.slice(views.indexOf(view)).find((each) => !each.file.viewed);
  if (next) goTo(next);
}

function focusFilter() {
  if ($("tree").hidden) togglePanel("tree");
  filterBox.select();
}

const KEYS = [
  ["j", "Next hunk", moveByHunk(1)],
  ["k", "Previous hunk", moveByHunk(-1)],
  ["n", "Next file", moveByFile(1)],
  ["p", "Previous file", moveByFile(-1)],
  ["J", "Next line", moveByLine(1)],
  ["K", "Previous line", moveByLine(-1)],
  ["x", "More context", atCursor(expandHere)],
  ["e", "The entry behind the hunk", atCursor((view, hunk) => showEntry(view.file.hunks[hunk].entries[0]))],
  ["v", "Tick as viewed, and go on", atCursor(tickAndGoOn)],
  ["c", "Comment on the line", atCursor(commentHere)],
  ["y", "Comments as a prompt", showComments],
  LIVE && ["u", "Undo the hunk", atCursor((view, hunk) => view.undo(hunk))],
  LIVE && [
    "U",
    "Undo the file",
    atCursor(({ file }) => proposeUndo({ scope: "file", path: file.path, id: file.fingerprint })),
  ],
  LIVE && ["r", "Redo", proposeRedo],
  LIVE && ["R", "Refresh", () => refresh()],
  LIVE && ["]", "Next turn", moveByTurn(1)],
  LIVE && ["[", "Previous turn", moveByTurn(-1)],
  LIVE && ["a", "The whole session", () => goToTurn(null)],
  LIVE && ["T", "Go to a turn", showTurns],
  LIVE && ["Z", "Undo the turn or session", () => proposeUndo({ scope: "session" })],
  LIVE && ["g", "Go to another session", showSessions],
  ["/", "Filter the files", focusFilter],
  ["s", "Split or inline", () => setShape(prefs.shape() === "split" ? "inline" : "split")],
  ["w", "Hide or show changes to white space", toggleSpace],
  ["o", "Show or fold the file's formatting", atCursor((view) => view.body.querySelector(".fold-note button")?.click())],
  ["f", "Show or hide the files", () => togglePanel("tree")],
  ["t", "Show or hide the timeline", () => togglePanel("timeline")],
  ["d", "Light or dark", () => toggleTheme()],
  ["?", "These keys", showKeys],
].filter(Boolean);

function showKeys() {
  openDialog("Keyboard shortcuts", { slim: true }).show(
    h(
      "ul.keys",
      KEYS.map(([key, what]) => h("li", what, h("kbd", key))),
    ),
  );
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, [type=search]");
  if (
    typing ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    !state.review ||
    document.querySelector("dialog[open]")
  )
    return;
  if (event.key === "Escape") closeOverlays();
  const bound = KEYS.find(([key]) => key === event.key);
  if (!bound) return;
  event.preventDefault();
  bound[2]();
});
