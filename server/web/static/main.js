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

async function show(session, turn) {
  const review = await source.review(session, turn);
  if (review.session !== state.review?.session) state.comments = [];
  if (review.session !== state.review?.session || review.turn !== state.review.turn) {
    Object.assign(state, { views: new Map(), cursor: null });
    $("main").scrollTop = timelineBody.scrollTop = 0;
  }
  for (const file of review.files) {
    const shown = state.views.get(file.path)?.file;
    if (shown?.fingerprint === file.fingerprint) file.viewed = shown.viewed; // it may have been ticked meanwhile
  }
  announcement?.remove();
  const gist = (each) => JSON.stringify({ ...each, comments: null });
  if (gist(review) === gist(state.review)) return;
  const others = review.others.map((entry) => ({ ...entry, other: true }));
  const entries = [...review.entries, ...others].sort((a, b) => a.id.slice(1) - b.id.slice(1));
  const known = new Set(state.comments.map((comment) => comment.id));
  state.comments.push(...review.comments.filter((comment) => !known.has(comment.id)));
  state.entries = new Map(entries.map((entry) => [entry.id, entry]));
  state.review = review;
  lookedAt(review);
  await drawFiles();
  drawTimeline();
  drawTree();
  drawTop();
  if (state.cursor) setCursor(state.cursor.view, state.cursor.hunk);
}

// One load at a time, so that an older review never lands on a newer one.
let loading = Promise.resolve();
let announcement = null;

function refresh(failed = complain) {
  loading = loading.then(() => show(...addressed())).catch(failed);
  return loading;
}

/** The page never moves under a reader: new entries are announced, and loaded when asked for. */
async function watch() {
  const { head } = document.hidden ? {} : await call("head").catch(() => ({}));
  await loading;
  if (head > state.review?.head && !$("toasts").firstChild && !document.querySelector("dialog[open]")) {
    announcement = toast("The journal has new entries.", { action: "Refresh", act: () => refresh(), stay: true });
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
  if (state.comments.some((comment) => comment.draft && comment.draft !== comment.text)) event.preventDefault();
});
if (LIVE) {
  addEventListener("hashchange", () => refresh());
  addEventListener("focus", () => state.review && !document.querySelector("dialog[open]") && refresh(() => {}));
  setTimeout(watch, POLL_MS);
}

prefer({});
placePanels();
fill($("summary"), h("p.empty", "Loading the review\u2026"));
$("main").focus();
refresh((error) => {
  const back = addressed()[1] && h("p", button("", "Whole session", () => goToTurn(null)));
  fill($("summary"), errorNodes(error), back);
});
