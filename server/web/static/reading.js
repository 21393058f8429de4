// What makes a large change quick to read: folded formatting, hidden white space, moved code, and a file's definitions.

const CHANGES = ["removed", "modified", "added", "renamed", "moved", "formatted"];
const MOST_DEFINITIONS = 8;

const linesIn = (runs = []) => runs.reduce((sum, run) => sum + run.added + run.removed, 0);
const runKey = (run) => `${run.old_line - 1} ${run.line - 1}`;
const blockKey = (block) => `${block[0]} ${block[2]}`;

/** What the review knows of a file's lines, besides that they changed. */
class Aids {
  constructor({ hunks }) {
    const all = (name) => hunks.flatMap((hunk) => hunk[name] ?? []);
    this.reformatted = new Set(all("reformatted").map(runKey));
    this.respaced = new Set(all("respaced").map(runKey));
    this.moves = { old: all("moved_out"), new: all("moved_in") };
    /** The blocks that the reader has asked to see. */
    this.opened = new Set();
  }

  /** Why a block is left out unless it is opened: "format", "space" or nothing. */
  reason(block) {
    const key = blockKey(block);
    return this.reformatted.has(key) ? "format" : prefs.hideSpace && this.respaced.has(key) ? "space" : null;
  }

  hides(block) {
    return !this.opened.has(blockKey(block)) && this.reason(block);
  }

  /** Open the block that has a line, counted from 0. Says whether it was hidden. */
  openAt(blocks, side, line) {
    const at = side === "old" ? 0 : 2;
    const block = blocks.find((each) => each[at] <= line && line < each[at] + each[at + 1]);
    return Boolean(block && this.hides(block) && this.opened.add(blockKey(block)));
  }

  /** For each side, the lines that only moved, with the blank ones around them, and the move that starts at a line. */
  movedLines(diff) {
    const lines = (side) => {
      const [moved, starts] = [new Set(), new Map()];
      const isBlank = (line) => diff[side][line] && !textOf(diff[side][line]).trim();
      for (const move of this.moves[side]) {
        let [from, to] = [move[side].line - 1, move[side].last_line];
        starts.set(from, move);
        while (isBlank(from - 1)) from--;
        while (isBlank(to)) to++;
        for (let line = from; line < to; line++) moved.add(line);
        for (const line of move[side].edited) moved.delete(line - 1);
      }
      return { moved, starts };
    };
    return { old: lines("old"), new: lines("new") };
  }
}

/** How many changed lines of a file are not drawn at first. */
function hiddenLines({ hunks }) {
  const runs = hunks.flatMap((hunk) => [...(hunk.reformatted ?? []), ...((prefs.hideSpace && hunk.respaced) || [])]);
  return linesIn([...new Map(runs.map((run) => [runKey(run), run])).values()]);
}

const sizeOf = (blocks) => blocks.reduce((sum, block) => sum + block[1] + block[3], 0);

/** A line for each kind of change that a file leaves out, with the way to see it. */
function foldNotes(view) {
  const { aids, diff } = view;
  const kinds = {
    format: ["only formatting", "formatting"],
    space: ["only white space, which may change the meaning here", "white space"],
  };
  return Object.entries(kinds).map(([reason, [what, name]]) => {
    const blocks = diff.blocks.filter((block) => aids.reason(block) === reason);
    const hidden = blocks.filter((block) => aids.hides(block));
    if (!blocks.length) return null;
    const count = sizeOf(hidden.length ? hidden : blocks);
    const said = `${plural(count, "changed line is", "changed lines are")} ${hidden.length ? "folded: " : ""}${what}.`;
    const label = `${hidden.length ? "Show" : "Fold"} the ${name}`;
    const act = () => view.setOpened(blocks, hidden.length);
    return h(`p.fold-note.${reason}`, h("span", said), h("button.link", { onclick: act }, label));
  });
}

/** In a gap, the way to see the changes that it holds. */
function foldButton(view, blocks) {
  const isFormat = blocks.every((block) => view.aids.reason(block) === "format");
  const label = `${plural(sizeOf(blocks), "changed line")} of ${isFormat ? "formatting" : "white space"}`;
  return button(".quiet.small.folded", `Show ${label}`, () => view.setOpened(blocks, true), icon("unfold"), label);
}

const formatPill = (hunks) => hunks.length && hunks.every((hunk) => hunk.format_only) && h("span.pill", "Format only");

/** The labels above a row at which moved code starts. */
function moveLabels(moved, row) {
  return ["old", "new"].map((side) => {
    const move = row.changed && moved[side].starts.get(row[side]);
    if (!move) return null;
    const other = side === "old" ? "new" : "old";
    const { path, line } = move[other];
    const edits = { added: move.new.edited.length, removed: move.old.edited.length };
    return h(
      `p.move.${side}`,
      `${plural(move[side].last_line - move[side].line + 1, "line")} moved ${side === "old" ? "to" : "from"}`,
      h("button.link.mono.clip", { onclick: () => state.views.get(path)?.goToLine(line, other) }, `${oneLine(path)}:${line}`),
      (edits.added || edits.removed) && [h("span", "with edits"), counts(edits)],
    );
  });
}

/** A file's changed definitions, by what became of them. A click goes to one. */
function definitionsStrip(view) {
  const { definitions } = view.file;
  const link = (found) => {
    const goes = found.line ? [found.line, "new"] : [found.old_line, "old"];
    const other = found.old_path ? `from ${found.old_path}` : found.new_path && `to ${found.new_path}`;
    return h(
      "button.definition",
      { onclick: () => view.goToLine(...goes), title: found.name },
      found.change === "renamed" && h("span.dim.mono.clip", `${oneLine(found.old_name ?? "")} \u2192`),
      h("span.mono.clip", oneLine(found.name)),
      other && h("span.dim.clip", oneLine(other)),
      found.change !== "formatted" && counts(found),
    );
  };
  const groups = CHANGES.map((change) => {
    const all = definitions.filter((found) => found.change === change);
    const most = change === "formatted" && all.length > 3 ? 0 : MOST_DEFINITIONS;
    const rest = all.slice(all.length > most + 1 ? most : all.length);
    const open = () => more.replaceWith(...rest.map(link));
    const more = rest.length && h("button.link", { onclick: open }, most ? `${amount(rest.length)} more` : plural(rest.length, "definition"));
    const label = h(`b.${change}`, change[0].toUpperCase() + change.slice(1));
    return all.length && h("span.group", label, all.slice(0, all.length - rest.length).map(link), more);
  });
  const isNews = definitions.some((found) => found.change !== "formatted");
  return isNews && h("div.definitions", { role: "group", "aria-label": "Changed definitions" }, groups);
}

const spaceLines = () => linesIn(state.review.files.flatMap((file) => file.hunks.flatMap((hunk) => hunk.respaced ?? [])));

function toggleSpace() {
  prefer({ hideSpace: !prefs.hideSpace });
  for (const view of state.views.values()) view.aids.opened.clear();
  redrawLines();
  drawTop();
  const lines = plural(spaceLines(), "changed line");
  toast(prefs.hideSpace ? `Hiding ${lines} of only white space.` : "Changes to white space are shown, but for formatting.");
}

function readingControls() {
  const count = prefs.hideSpace && h("span", `${amount(spaceLines())} hidden`);
  const node = button(".space.roomy", "Hide changes to white space", toggleSpace, "\u00b6", count);
  node.setAttribute("aria-pressed", Boolean(prefs.hideSpace));
  return node;
}
