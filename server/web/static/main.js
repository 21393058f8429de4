// Loading a review, keeping it fresh, and the reader's preferences.

const POLL_MS = 3000;
const CRAMPED = { tree: matchMedia("(width < 860px)"), timeline: matchMedia("(width < 1200px)") };

const prefs = {
  ...{ split: false, tree: true, timeline: true, theme: null },
  ...remembered.get("preferences", {}),
  shape: () => (prefs.split && !CRAMPED.tree.matches ? "split" : "inline"),
};

function prefer(changes) {
  remembered.set("preferences", Object.assign(prefs, changes));
  if (prefs.theme) document.documentElement.dataset.theme = prefs.theme;
}

function toggleTheme() {
  const dark = prefs.theme ? prefs.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  prefer({ theme: dark ? "light" : "dark" });
}

function redrawLines() {
  const anchor = firstOnScreen();
  const node = anchor?.hunks.find(onScreen) ?? anchor?.node;
  const [number, top] = [anchor?.hunks.indexOf(node), node?.getBoundingClientRect().top];
  for (const view of state.views.values()) view.redraw();
  if ($("main").scrollTop && node)
    $("main").scrollTop += (anchor.hunks[number] ?? node).getBoundingClientRect().top - top;
}

function setShape(shape) {
  prefer({ split: shape === "split" });
  redrawLines();
  drawTop();
}

function togglePanel(name) {
  const show = $(name).hidden;
  closeOverlays();
  $(name).hidden = !show;
  if (!CRAMPED[name].matches) prefer({ [name]: show });
  drawTop();
}

function closeOverlays() {
  const open = Object.keys(CRAMPED).filter((name) => CRAMPED[name].matches && !$(name).hidden);
  for (const name of open) $(name).hidden = true;
  if (open.length) drawTop();
}

function placePanels() {
  for (const name of Object.keys(CRAMPED)) $(name).hidden = CRAMPED[name].matches || !prefs[name];
}

async function show(session, turn, onlyNew) {
  const { comments, ticked, prompt, delivery, marks, seen, ...review } = await source.review(session, turn, onlyNew);
  const unsaved = draftOrigins(review);
  const placed = unsaved.length ? await source.marks(unsaved, review) : { comments, ticked, prompt, delivery, marks };
  const isAnother = ["session", "turn", "new"].some((name) => review[name] !== state.review?.[name]);
  if (isAnother) {
    Object.assign(state, { views: new Map(), cursor: null, comments: [] });
    $("main").scrollTop = timelineBody.scrollTop = 0;
  }
  for (const file of review.files) {
    const shown = state.views.get(file.path)?.file;
    if (shown?.fingerprint === file.fingerprint) file.viewed = shown.viewed; // it may have been ticked meanwhile
  }
  announcement?.remove();
  if (JSON.stringify(review) === JSON.stringify(state.review)) return loadMarks();
  const others = review.others.map((entry) => ({ ...entry, other: true }));
  const entries = [...review.entries, ...others].sort((a, b) => numberOf(a.id, review.head) - numberOf(b.id, review.head));
  state.entries = new Map(entries.map((entry) => [entry.id, entry]));
  state.review = review;
  takeMarks(placed);
  lookedAt(review, seen);
  await drawFiles();
  drawTimeline();
  drawTree();
  drawComments();
  drawTop();
  if (state.cursor) setCursor(state.cursor.view, state.cursor.hunk);
  if (isAnother) await resumeDraft();
  else loadMarks().catch(complain); // for the ticks of the files that were kept. An open dialog does not wait for it
}

/** Say that the address names nothing, and offer the ways on. No review is shown meanwhile, so no key acts on one. */
async function showFailure(error) {
  const [session, turn] = addressed();
  Object.assign(state, { review: null, views: new Map(), cursor: null, comments: [] });
  for (const name of ["top", "tree", "timeline", "files"]) fill($(name));
  fill($("top"), h("span.brand", h("b", "bet"), " review"));
  drawComments();
  fill($("summary"), errorNodes(error));
  const { sessions } = LIVE ? await call("sessions").catch(() => ({})) : {};
  if (!sessions?.length) return;
  const exists = session === "last" || sessions.some(({ id }) => id.startsWith(session));
  const list = sessionList(sessions);
  fill(
    $("summary"),
    errorNodes({ message: error.message, hint: error.code === "not_found" ? "Choose a session below." : error.hint }),
    turn && exists && h("p", button("", "Whole session", () => goToTurn(null))),
    h("section.card.sessions", h("h2", "Sessions"), list),
  );
  focusChoice(list);
}

// One load at a time, so that an older review never lands on a newer one.
let loading = Promise.resolve();
let announcement = null;

function refresh(failed = complain) {
  const isUnknown = (error) => !state.review || ["not_found", "ambiguous", "invalid"].includes(error.code);
  loading = loading.then(() => show(...addressed())).catch((error) => (isUnknown(error) ? showFailure : failed)(error));
  return loading;
}

/** The page never moves under a reader: new work is announced, and loaded when asked for. Marks just appear. */
async function watch() {
  const { review } = state;
  const now = document.hidden || !review ? null : await call("head").catch(() => null);
  await loading;
  if (now && review === state.review) {
    if (now.marks !== state.marks) await loadMarks().catch(() => {});
    const news =
      now.head > review.head ? "The journal has new entries." : now.calls !== review.calls && "The agent has run more commands.";
    if (news && !$("toasts").firstChild && !document.querySelector("dialog[open]"))
      announcement = toast(news, { action: "Refresh", act: () => refresh(), stay: true });
  }
  setTimeout(watch, POLL_MS);
}

let following = false;
$("main").addEventListener("scroll", () => {
  if (following) return;
  following = true;
  setTimeout(() => {
    following = false;
    markInTree(firstOnScreen());
  }, 100);
});
$("main").addEventListener("pointerdown", closeOverlays);
for (const query of Object.values(CRAMPED)) {
  query.addEventListener("change", () => {
    placePanels();
    if (state.review) (redrawLines(), drawTop());
  });
}
addEventListener("beforeunload", (event) => {
  if (hasUnsaved()) event.preventDefault();
});
if (LIVE) {
  addEventListener("hashchange", () => refresh());
  addEventListener("focus", () => state.review && !document.querySelector("dialog[open]") && refresh(() => {}));
  setTimeout(watch, POLL_MS);
} else {
  addEventListener("storage", () => state.review && loadMarks());
}

prefer({});
placePanels();
fill($("summary"), h("p.empty", "Loading the review\u2026"));
$("main").focus();
refresh();
