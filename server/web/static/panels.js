// What surrounds the diffs: the top bar, the summary, the file tree and the timeline.

const PER_TOPIC = 3;
const STRETCH = 40;
const treeRows = new Map(); // by path
const timelineRows = new Map(); // by entry id

function drawTop() {
  const { review } = state;
  const pressed = (node, on) => (node.setAttribute("aria-pressed", on), node);
  const toggle = (name, label) =>
    pressed(
      button(".quiet.bare", label, () => togglePanel(name), icon(name)),
      !$(name).hidden,
    );
  const shape = (name, label) => pressed(h("button", { onclick: () => setShape(name) }, label), prefs.shape() === name);
  const name = h(
    "span.clip",
    review.agent && h("b", oneLine(review.agent) + " "),
    h("span.dim", oneLine(review.session)),
  );
  const label = `Undo ${subject()}`;
  const undo = button("", label, () => proposeUndo({ scope: "session" }), icon("undo"), h("span.roomy", label));
  // An uncertain deletion is only a gap in the review, and yet undoing the session brings the file back.
  undo.disabled = !(review.files.length || review.private.length || review.gaps.length);
  const focused = [...$("top").querySelectorAll("button")].indexOf(document.activeElement);
  fill(
    $("top"),
    toggle("tree", "Show or hide the files"),
    h("span.brand.roomy", h("b", "bet"), " review"),
    LIVE
      ? button(".picker", "Sessions", showSessions, name, icon("down"))
      : [name, h("span.pill.roomy", "Read-only report")],
    LIVE && turnPicker(),
    h("span.grow"),
    h(
      "div.segments.roomy",
      { role: "group", "aria-label": "Layout" },
      shape("inline", "Inline"),
      shape("split", "Split"),
    ),
    readingControls(),
    button(
      "",
      "Comments",
      showComments,
      icon("comment"),
      h("span.roomy", "Comments"),
      written().length && h("b.link", amount(written().length)),
    ),
    lastUndo() && button("", "Redo", proposeRedo, icon("redo"), h("span.roomy", "Redo")),
    LIVE && !review.new && undo,
    acceptButton(),
    button(".quiet.bare", "Light or dark", toggleTheme, icon("theme")),
    button(".quiet.bare.roomy", "Keyboard shortcuts", showKeys, icon("keys")),
    toggle("timeline", "Show or hide the timeline"),
  );
  $("top").querySelectorAll("button")[focused]?.focus();
}

function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  return minutes >= 60
    ? `${Math.floor(minutes / 60)} h ${minutes % 60} min`
    : minutes
      ? `${minutes} min`
      : `${seconds} s`;
}

function drawSummary() {
  const { review } = state;
  const undone = review.entries.filter((entry) => entry.undone).length;
  const name = review.turn ? `${turnName()} of session` : "Session";
  const title = review.turns.find((turn) => turn.prompt)?.prompt ?? `${name} ${review.session}`;
  const facts = [
    review.model && oneLine(review.model),
    when(review.started),
    duration(review.seconds),
    review.fetched && "fetched",
    review.turns.length && subject() !== "turn" && plural(review.turns.length, "turn"),
    plural(review.entries.length, "entry", "entries") + (undone ? `, ${amount(undone)} undone` : ""),
    [plural(review.files.length + review.private.length, "file") + " ", counts(review)],
    review.gaps.length && h("span.pill.urgent", plural(review.gaps.length, "gap")),
  ];
  const nothing =
    review.gaps.length || review.warnings?.length
      ? `There is no diff to show, but changes may remain. See the ${review.gaps.length ? "gaps" : "warnings"} above.`
      : review.new
        ? "No net change, apart from the work that is accepted."
        : `No net change: all that the ${subject()} did has been undone, or cancels out.`;
  fill(
    $("summary"),
    h(
      "div",
      review.turn && turnBar(),
      h(subject() === "turn" ? "h1.prose.whole" : "h1.clamp", title),
      h(
        "p.facts",
        facts.map((fact) => fact && h("span", fact)),
      ),
    ),
    verdictNode(),
    newsNode(),
    gapsCard(review.gaps, "Gaps", "This review cannot show these changes, or an undo may leave them."),
    review.warnings?.map(warningNode),
    review.transactions.map(transactionNode),
    review.attention.length && attentionCard(review.attention),
    privateCard(review.private, PRIVATE_DONE, `Undoing the ${subject()} reverses these changes. Content is never shown.`),
    !review.files.length && !review.private.length && h("p.card.empty", nothing),
  );
  document.title = `${oneLine(title).slice(0, 60)} \u00b7 bet review`;
}

const warningNode = (warning) => h("p.notice", withCode(warning));

function attentionCard(concerns) {
  const rows = Object.keys(state.review.topics).map((kind) => {
    const found = concerns.filter((concern) => concern.kind === kind);
    return folded(found, isUrgent(kind) ? 4 * PER_TOPIC : PER_TOPIC, concernRow, "more like these");
  });
  const heading = h("h2", icon("alert"), "Needs attention", h("span.pill", amount(concerns.length)));
  return h("section.card.listing", { id: "attention" }, h("header", heading), h("ul", rows));
}

function concernRow({ kind, paths, line, message, entries }) {
  const [path, ...more] = paths;
  const onclick = () => {
    const view = state.views.get(path);
    view.fold(false);
    line
      ? view.goToLine(line)
      : goTo(
          view,
          Math.max(
            view.file.hunks.findIndex((hunk) => hunk.entries.includes(entries[0])),
            0,
          ),
        );
  };
  const name =
    path && oneLine(path) + (line ? `:${line}` : "") + (more.length ? ` and ${amount(more.length)} more` : "");
  const place =
    name && (state.views.has(path) ? h("button.place.mono", { onclick }, name) : h("span.place.mono", name));
  return h("li", topicPill(kind), h("p", place, h("span.dim", withCode(message))), entryLinks(entries));
}

/** Folders before files, at every level. */
function inTreeOrder(files) {
  const key = (file) =>
    file.path
      .split("/")
      .map((name, n, all) => (n < all.length - 1 ? "0" : "1") + name.toLowerCase() + "\0" + name)
      .join("\0");
  return files
    .map((file) => [key(file), file])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, file]) => file);
}

const filterBox = h("input", {
  type: "search",
  placeholder: "Filter files",
  "aria-label": "Filter files",
  oninput: () => setFilter(filterBox.value),
  onkeydown: ({ key }) => {
    if (key === "Enter" && shownViews().length) goTo(shownViews()[0]);
    if (key === "Escape") $("main").focus();
  },
});
const progress = h("span.dim");
const meter = h("div.meter");
const treeBody = h("div.panel-body");

function setFilter(text) {
  state.filter = filterBox.value = text;
  drawTree();
}

function drawTree() {
  const words = state.filter.toLowerCase().split(/\s+/);
  const folder = () => ({ folders: new Map(), views: [] });
  const root = folder();
  for (const view of state.views.values()) {
    view.node.hidden = !words.every((word) => view.file.path.toLowerCase().includes(word));
    let at = root;
    for (const name of view.node.hidden ? [] : view.file.path.split("/").slice(0, -1)) {
      if (!at.folders.has(name)) at.folders.set(name, folder());
      at = at.folders.get(name);
    }
    if (!view.node.hidden) at.views.push(view);
  }
  treeRows.clear();
  if (!$("tree").firstChild)
    fill($("tree"), h("div.panel-head", h("h2", "Files", progress), meter, filterBox), treeBody);
  const none = state.views.size ? "No file matches." : "No file has a diff.";
  fill(treeBody, branch(root, 0), !treeRows.size && h("p.empty", none));
  drawTicks();
  markInTree(firstOnScreen());
}

function branch({ folders, views }, depth) {
  const indented = (node) => (node.style.setProperty("--depth", depth), node);
  const inner = [...folders].map(([name, folder]) => {
    while (folder.folders.size === 1 && !folder.views.length) {
      const [[next, only]] = folder.folders;
      [name, folder] = [`${name}/${next}`, only];
    }
    return h(
      "details",
      { open: "" },
      indented(h("summary.node", icon("down"), h("span.clip", oneLine(name)))),
      branch(folder, depth + 1),
    );
  });
  const leaves = views.map((view) => {
    const { path, change } = view.file;
    const [concern] = concernsAbout(path);
    const dot =
      concern &&
      h(isUrgent(concern.kind) ? "span.dot.urgent" : "span.dot", { title: state.review.topics[concern.kind] });
    const onclick = () => (view.fold(false), goTo(view));
    const link = h(
      "button.grow",
      { title: oneLine(path), onclick },
      letter(change),
      h("span.clip", oneLine(path.split("/").pop())),
      dot,
      view.file.hunks.some(isNewHunk) && h("span.dot.new", { title: "New" }),
      counts(view.file),
    );
    treeRows.set(path, indented(h("div.node", link, view.tickBox(`Viewed ${oneLine(path)}`))));
    return treeRows.get(path);
  });
  return [inner, leaves];
}

function drawTicks() {
  const { files } = state.review;
  const viewed = files.filter((file) => file.viewed).length;
  fill(progress, `${amount(viewed)} of ${amount(files.length)} viewed`);
  meter.style.setProperty("--done", `${(100 * viewed) / (files.length || 1)}%`);
  for (const file of files.filter(({ path }) => treeRows.has(path))) {
    treeRows.get(file.path).classList.toggle("viewed", file.viewed);
    treeRows.get(file.path).querySelector("input").checked = file.viewed;
  }
}

function markInTree(view) {
  const row = treeRows.get(view?.file.path);
  if (row?.classList.contains("current")) return;
  makeCurrent(treeBody, ".node", row);
  row?.scrollIntoView({ block: "nearest" });
}

const timelineBody = h("div.panel-body");

function drawTimeline() {
  const turns = new Map(state.review.turns.map((turn) => [turn.number, turn]));
  const begun = new Set();
  timelineRows.clear();
  const rows = inOrder([...state.entries.values()], state.review.commands).map((item) => {
    const number = Array.isArray(item) ? item[0].turn : !item.other && item.turn;
    const heading = number && !begun.has(number) && turnHeading(turns.get(number) ?? { number });
    begun.add(number);
    if (Array.isArray(item)) return [heading, callRows(item)];
    timelineRows.set(item.id, timelineRow(item));
    return [heading, timelineRows.get(item.id)];
  });
  const stretches = []; // those out of sight cost the browser nothing
  while (rows.length) stretches.push(h("div.stretch", rows.splice(0, STRETCH)));
  const top = timelineBody.scrollTop;
  const count = h("span.dim", plural(state.review.entries.length, "entry", "entries"));
  fill($("timeline"), h("div.panel-head", h("h2", "Timeline", count)), fill(timelineBody, stretches));
  timelineBody.scrollTop = top;
}

function entryPills(entry) {
  const topics = Object.keys(state.review.topics).filter((kind) => entry.flags?.includes(kind));
  const force = entry.undone ? "Undone" : entry.partly_undone ? "Partly undone" : "";
  const [gaps, hidden] = [gapsOf(entry).length, privateFiles(entry).length];
  return [
    !entry.other && isNew(entry.id) && newPill(),
    force && h("span.pill", force),
    inOtherTurn(entry) && h("span.pill", `Turn ${entry.turn}`),
    isAdapted(entry) && h("span.pill.warn", "Adapted"),
    isGit(entry) && h("span.pill", "By git"),
    isUncertain(entry) && h("span.pill.warn", "Uncertain"),
    gaps && h("span.pill.urgent", gaps > 1 ? plural(gaps, "gap") : "Gap"),
    hidden && h("span.pill", hidden < entry.files.length ? `${amount(hidden)} private` : "Private"),
    topics.map(topicPill),
  ];
}

function timelineRow(entry) {
  const sum = (key) => entry.files.reduce((total, file) => total + file[key], 0);
  const where =
    entry.files.length === 1 ? oneLine(entry.files[0].path.split("/").pop()) : plural(entry.files.length, "file");
  const row = h(
    "button.step",
    { onclick: () => showEntry(entry.id) },
    h("span.reason.clamp", reasonOf(entry)),
    h(
      "span.about",
      h("span.id", entry.id),
      !onlyGaps(entry) && h("span.clip", where),
      entryPills(entry),
      counts({ added: sum("added"), removed: sum("removed") }),
    ),
  );
  row.classList.toggle("other", Boolean(entry.other || isGit(entry) || isUncertain(entry)));
  row.classList.toggle("undone", entry.undone);
  return row;
}

function markInTimeline(ids) {
  makeCurrent(timelineBody, ".step", null);
  for (const id of ids) timelineRows.get(id)?.classList.add("current");
  timelineRows.get(ids[0])?.scrollIntoView({ block: "nearest" });
}
