// One file of the net change. Its lines are fetched and drawn when it comes near the screen.

const STEP = 20;
const HEADER_HEIGHT = 40;
const DEFINITION = /^(?:[A-Za-z_$]|\s+(?:async |pub |static )*(?:def|fn|func|function|class) )/;
const lazily = lazyWithin($("main"));

class FileView {
  constructor(file) {
    this.file = file;
    this.review = state.review;
    this.diff = null;
    this.hunks = [];
    this.revealed = new Set();
    this.aids = new Aids(file);
    this.header = h("header");
    this.outline = h("div.outline");
    this.body = h("div.body", { onclick: (event) => this.clicked(event) });
    this.node = h("section.file.card", { "aria-label": oneLine(file.path) }, this.header, this.outline, this.body);
    this.node.classList.toggle("closed", file.viewed);
    const changed = file.added + file.removed;
    const share = changed ? 1 - hiddenLines(file) / changed : 1;
    const rows = file.masked ? 2 : Math.min(changed, 50000) + (file.change === "modified" ? file.blocks * 7 : 0);
    const height = Math.max(Math.round(share * (rows * ROW_HEIGHT + file.hunks.length * BAR_HEIGHT)), BAR_HEIGHT);
    this.body.style.height = `${height}px`;
    this.node.style.containIntrinsicHeight = `auto ${height + HEADER_HEIGHT}px`;
    lazily(this.node, () => this.load());
  }

  get closed() {
    return this.node.classList.contains("closed");
  }

  drawHeader() {
    const { file } = this;
    const kinds = new Set(concernsAbout(file.path).map((concern) => concern.kind));
    const undo = () => proposeUndo({ scope: "file", path: file.path, id: file.fingerprint });
    fill(
      this.header,
      button(".quiet.small.bare.fold", "Fold or unfold", () => this.fold(!this.closed), icon("down")),
      letter(file.change),
      pathName(file),
      counts(file),
      formatPill(file.hunks),
      filePills(file),
      [...kinds].slice(0, 2).map((kind) => h("span.roomy", topicPill(kind))),
      h("span.grow"),
      LIVE && button(".quiet.small", "Undo file", undo, icon("undo"), h("span.roomy", "Undo file")),
      h("label.button.small.tick", this.tickBox("Viewed"), h("span.roomy", "Viewed")),
    );
    fill(this.outline, definitionsStrip(this));
  }

  tickBox(label) {
    const box = h("input", { type: "checkbox", "aria-label": label, onchange: () => this.setViewed(box.checked) });
    box.checked = this.file.viewed;
    return box;
  }

  async setViewed(viewed) {
    const show = (value) => {
      this.file.viewed = value;
      this.header.querySelector("input").checked = value;
      this.fold(value);
      drawTicks();
    };
    show(viewed);
    await source.viewed(this.file).catch((error) => (show(!viewed), complain(error)));
  }

  fold(closed) {
    const { top, bottom } = this.node.getBoundingClientRect();
    const edge = $("main").getBoundingClientRect().top;
    this.node.classList.toggle("closed", closed);
    if (closed && top < edge && bottom > edge) this.node.scrollIntoView();
  }

  load() {
    this.loading ??= source.file(this.file).then(
      (diff) => {
        this.diff = diff;
        this.redraw();
      },
      (error) => {
        this.loading = null;
        this.body.style.height = "";
        const again = () => refresh().then(() => state.views.get(this.file.path)?.load());
        fill(this.body, h("p.remark", explain(error), h("button.link", { onclick: again }, "Refresh")));
      },
    );
    return this.loading;
  }

  redraw() {
    const { diff, file, body, aids } = this;
    if (!diff || this.review !== state.review) return; // lines may arrive after the page has moved on
    const lost = anchorComments(file.path, diff);
    const comments = state.comments.filter((comment) => comment.path === file.path && !comment.lost);
    for (const comment of comments) {
      aids.openAt(diff.blocks, comment.side, comment.line - 1);
      if (comment.side === "new") this.revealed.add(comment.line - 1);
    }
    const on = (row) => (comment) =>
      comment.path === file.path &&
      !comment.lost &&
      row[comment.side] === comment.line - 1 &&
      (row.changed || comment.side === "new");
    const shape = shapeOf(file);
    const unlined = file.hunks.findIndex((hunk) => hunk.line === null);
    this.hunks = [];
    fill(body, lost.map(commentNode), foldNotes(this), unlined < 0 && remarks(file, true));
    if (unlined >= 0) body.appendChild(this.hunkNode(unlined)).append(...remarks(file, diff.blocks.length));
    const hides = (block) => aids.hides(block);
    if (!diff.blocks.every(hides) || (diff.blocks.length && this.revealed.size)) {
      const moved = aids.movedLines(diff);
      drawItems(body, diff, layOut(diff, { split: shape === "split", revealed: this.revealed, hides }), shape, {
        lazily,
        moved,
        before: (row) => moveLabels(moved, row),
        hunk: (number) => this.hunkNode(number),
        gap: (item) => this.gapNode(item),
        after: (row) => state.comments.filter(on(row)).map(commentNode),
      });
    }
    body.style.height = "";
  }

  hunkNode(number) {
    const hunk = this.file.hunks[number];
    const first = state.entries.get(hunk.entries[0]);
    const onclick = () => showEntry(first.id);
    const turn = turnOf(first);
    const bar = h(
      "div.bar",
      h(
        "button.why",
        { onclick, title: "Show the entry behind this hunk" },
        h("span.id", first.id),
        h("span.clip", reasonOf(first)),
      ),
      hunk.entries.length > 1 && h("span.ids.roomy", "then", entryLinks(hunk.entries.slice(1))),
      h("span.grow"),
      formatPill([hunk]),
      hunkPills(hunk),
      turn && h("span.ids.roomy", { title: turn.prompt }, `Turn ${turn.number}`),
      LIVE && button(".quiet.small", "Undo hunk", () => this.undo(number), icon("undo"), h("span.roomy", "Undo")),
    );
    const caveat = (ids, before, after) => ids.length && h("p.caveat", before, ids.slice(-8).map(entryLink), after);
    const node = h(
      "div.hunk",
      { onpointerdown: () => setCursor(this, number) },
      bar,
      caveat(hunk.changed_since, "Shown without later changes to these lines by"),
      caveat(hunk.includes, `Includes work that the ${subject()} built on, by`),
    );
    node.classList.toggle("current", state.cursor?.view === this && state.cursor.hunk === number);
    return (this.hunks[number] = node);
  }

  undo(number) {
    return proposeUndo({ scope: "hunk", path: this.file.path, id: this.file.hunks[number].id });
  }

  gapNode(item) {
    const { from, to, first, last, folded } = item;
    const lines = this.diff.new;
    const changes = folded.length && foldButton(this, folded);
    if (!lines[from] && !lines[to - 1]) return changes ? h("div.gap", changes) : fixedGap(item);
    const count = plural(to - from, folded.length ? "line" : "unchanged line");
    const show = (start, end) => () => this.reveal(start, end);
    const long = to - from > STEP;
    let above = to;
    while (!last && above >= from && !(lines[above] && DEFINITION.test(textOf(lines[above])))) above--;
    return h(
      "div.gap",
      button(".quiet.small", `Show ${count}`, show(from, to), icon("unfold"), count),
      long &&
        !first &&
        button(".quiet.small.bare", `Show the next ${STEP} lines`, show(from, from + STEP), icon("below")),
      long &&
        !last &&
        button(".quiet.small.bare", `Show the previous ${STEP} lines`, show(to - STEP, to), icon("above")),
      changes,
      !last &&
        above >= from &&
        above < to &&
        this.file.path.search(/\.(md|rst|txt)$/) < 0 &&
        h("span.mono.clip", textOf(lines[above]).trim()),
    );
  }

  reveal(from, to) {
    for (let line = Math.max(from, 0); line < to; line++) this.revealed.add(line);
    this.redrawInPlace();
  }

  /** Show or fold blocks that are only formatting or white space. */
  setOpened(blocks, opened) {
    for (const block of blocks) this.aids.opened[opened ? "add" : "delete"](blockKey(block));
    this.redrawInPlace();
  }

  /** Open a hunk of which nothing is drawn. */
  openHunk(number) {
    const blocks = this.diff?.blocks.filter((block) => block[4] === number) ?? [];
    if (blocks.length && !this.hunks[number]) this.setOpened(blocks, true);
  }

  /** The hunks that the keys stop at, which are those that are not folded. */
  stops() {
    const runs = (hunk) => hiddenLines({ hunks: [hunk] });
    const isDrawn = (hunk, n) => (this.diff ? this.hunks[n] : hunk.line === null || runs(hunk) < hunk.added + hunk.removed);
    const found = this.closed ? [] : this.file.hunks.flatMap((hunk, n) => (isDrawn(hunk, n) ? [n] : []));
    return found.length ? found : [0];
  }

  redrawInPlace() {
    const top = $("main").scrollTop;
    this.redraw();
    $("main").scrollTop = top;
    $("main").focus({ preventScroll: true });
  }

  clicked({ target }) {
    const { side, line } = target.dataset;
    if (side) startComment(this, side, Number(line), target.parentNode);
  }

  /** Scroll to a line of the file as it is, or with `side` "old" as it was, showing it if it was hidden. */
  async goToLine(line, side = "new") {
    this.fold(false);
    await this.load();
    const { blocks = [] } = this.diff ?? {};
    if (this.aids.openAt(blocks, side, line - 1)) this.redraw();
    const above = blocks.findLast((block) => block[side === "old" ? 0 : 2] < line + (side === "old" ? 0 : CONTEXT));
    await goTo(this, above && this.hunks[above[4]] ? above[4] : undefined);
    if (side === "old" && !this.diff?.old[line - 1]) {
      line += above ? above[2] + above[3] - above[0] - above[1] : 0; // it is unchanged, so it is drawn as a new line
      side = "new";
    }
    if (!this.diff?.[side][line - 1]) return;
    const find = () =>
      [...this.body.querySelectorAll(".chunk")].find((each) => each.rows.some((row) => row[side] === line - 1));
    if (!find()) this.reveal(line - 1 - CONTEXT, line + CONTEXT);
    const chunk = find();
    lazily.now(chunk);
    const row = chunk.querySelector(`[data-side="${side}"][data-line="${line}"]`).parentNode;
    makeCurrent($("files"), ".row", row);
    row.scrollIntoView({ block: "center" });
  }
}

const shownViews = () => [...state.views.values()].filter((view) => !view.node.hidden);

function setCursor(view, hunk) {
  if (state.cursor?.view !== view || state.cursor.hunk !== hunk) makeCurrent($("files"), ".row", null);
  state.cursor = { view, hunk };
  makeCurrent($("files"), ".hunk", view.hunks[hunk]);
  makeCurrent($("files"), ".file", view.node);
  markInTree(view);
  markInTimeline(view.file.hunks[hunk].entries);
}

/** Go to a hunk, and open it if it is folded. By default it is the first that is not. */
async function goTo(view, wanted) {
  const hunk = wanted ?? view.stops()[0];
  if (view.node.hidden) setFilter("");
  closeOverlays();
  state.cursor = { view, hunk };
  if (!view.closed) await view.load();
  if (state.cursor?.view !== view || state.cursor.hunk !== hunk) return; // a later key went further
  if (wanted !== undefined && !view.closed) view.openHunk(hunk);
  setCursor(view, hunk);
  ((hunk !== view.stops()[0] && !view.closed && view.hunks[hunk]) || view.node).scrollIntoView();
  $("main").focus({ preventScroll: true });
}

/** Files that have not changed keep their elements, and the first one on screen keeps its place. */
async function drawFiles() {
  const old = state.views;
  const views = new Map();
  for (const file of inTreeOrder(state.review.files)) {
    const kept = old.get(file.path);
    const same =
      kept?.file.fingerprint === file.fingerprint && JSON.stringify(kept.file.hunks) === JSON.stringify(file.hunks);
    views.set(file.path, same ? Object.assign(kept, { file, review: state.review }) : new FileView(file));
    if (views.size === 1) views.get(file.path).load(); // while the rest is being built
    views.get(file.path).drawHeader();
  }
  await Promise.all([...views].map(([path, view]) => old.get(path)?.diff && view.load()));
  const anchor = firstOnScreen();
  const top = anchor?.node.getBoundingClientRect().top;
  const scrolled = top < $("main").getBoundingClientRect().top + 1;
  const order = [...old.keys()];
  state.views = views;
  const nodes = new Set([...views.values()].map((view) => view.node));
  for (const node of [...$("files").children]) if (!nodes.has(node)) node.remove();
  [...nodes].forEach(
    (node, at) => $("files").children[at] === node || $("files").insertBefore(node, $("files").children[at]),
  );
  drawSummary();
  if (scrolled) {
    const heir = order.slice(order.indexOf(anchor.file.path)).find((path) => views.has(path));
    if (heir === anchor.file.path) $("main").scrollTop += views.get(heir).node.getBoundingClientRect().top - top;
    else views.get(heir)?.node.scrollIntoView();
  }
  const { view, hunk } = state.cursor ?? {};
  const now = views.get(view?.file.path);
  state.cursor = now ? { view: now, hunk: Math.min(hunk, now.file.hunks.length - 1) } : null;
}

function firstOnScreen() {
  const edge = $("main").getBoundingClientRect().top + 48;
  return shownViews().find((view) => view.node.getBoundingClientRect().bottom > edge - (view.closed ? 24 : 0));
}
