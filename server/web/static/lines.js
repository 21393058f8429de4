// From a diff to rows. A diff has `blocks` ([old, removed, new, added, hunk], lines counted from 0),
// and in `old` and `new`, the runs ([classes, text]) of each line that was sent.

const CONTEXT = 3;
const ROW_HEIGHT = 20;
const BAR_HEIGHT = 32;
const CHUNK = 120;

const textOf = (runs) => runs.map(([, text]) => text).join("");

/**
 * Items in reading order: {bar}, {from, to} for hidden lines, and rows {old, new, changed}.
 * A block for which `hides` is true is drawn like unchanged lines: its new lines are `quiet` rows or in a gap, which
 * lists it as `folded`.
 */
function layOut(diff, { split, revealed = new Set(), hides = () => false }) {
  const items = [];
  let previous = null;
  let quiet = [];
  for (const block of [...diff.blocks, null]) {
    if (block && hides(block)) {
      quiet.push(block);
      continue;
    }
    const from = previous ? previous[2] + previous[3] : 0;
    const to = block ? block[2] : diff.total;
    const trailing = previous ? Math.min(CONTEXT, Math.ceil((to - from) / 2)) : 0;
    const barAt = block && block[4] !== previous?.[4] ? Math.max(to - CONTEXT, from + trailing) : -1;
    const shows = (line) =>
      diff.new[line] && (revealed.has(line) || (previous && line < from + CONTEXT) || (block && line >= to - CONTEXT));
    let next = 0; // the first quiet block that has not ended yet
    for (let line = from, few = from; line <= to; line++) {
      if (line === barAt) items.push({ bar: block[4] });
      if (line === to) break;
      let end = line;
      while (line >= few && end < to && end !== (line < barAt ? barAt : -1) && !shows(end)) end++;
      const start = next;
      if (end - line > CONTEXT || (end > line && !diff.new[line])) {
        while (quiet[next] && quiet[next][2] + quiet[next][3] <= end) next++;
        const folded = quiet.slice(start, quiet[next]?.[2] < end ? next + 1 : next);
        items.push({ from: line, to: end, first: line === 0, last: end === diff.total, folded });
        line = end - 1;
      } else {
        few = Math.max(few, end); // hiding so few would save no room
        while (quiet[next] && quiet[next][2] + quiet[next][3] <= line) next++;
        items.push(contextRow(line, quiet[next]?.[2] <= line ? quiet[next] : null, quiet[next - 1] ?? previous));
      }
    }
    if (block) changedRows(block, diff.became, split, items);
    [previous, quiet] = [block, []];
  }
  return items;
}

/** A line that is unchanged, or is `within` a hidden block. It has an old number if it had one line of its own. */
function contextRow(line, within, above) {
  if (within) return { old: within[1] === within[3] ? line + within[0] - within[2] : null, new: line, quiet: true };
  return { old: line + (above ? above[0] + above[1] - above[2] - above[3] : 0), new: line };
}

/** Side by side, a line stands next to the one that it became. */
function changedRows([old, removed, now, added], became, split, items) {
  const [oldEnd, newEnd] = [old + removed, now + added];
  const upTo = (oldStop, newStop) => {
    while (old < oldStop || now < newStop) {
      const was = old < oldStop ? old++ : null;
      items.push({ old: was, new: now < newStop && (split || was === null) ? now++ : null, changed: true });
    }
  };
  for (let line = old; split && line < oldEnd; line++) if (line in became) upTo(line, became[line]);
  upTo(oldEnd, newEnd);
}

/** A file that was made or deleted has one side only, whatever the setting. */
const shapeOf = (file) => (["created", "deleted"].includes(file.change) ? "single" : prefs.shape());

function codeCell(runs, kind) {
  const cell = document.createElement("div");
  cell.className = `code ${kind}`;
  const indent = runs[0]?.[1].match(/^ {1,24}(?!\t)/); // so that a line which wraps keeps its level
  if (indent) cell.style.setProperty("--indent", indent[0].length);
  for (const [classes, text] of runs) {
    const holder = classes ? cell.appendChild(document.createElement("span")) : cell;
    if (classes) holder.className = classes;
    let at = 0;
    for (const match of text.matchAll(UNSAFE)) {
      holder.append(text.slice(at, match.index), h("span.x", escaped(match[0])));
      at = match.index + 1;
    }
    holder.append(text.slice(at));
  }
  return cell;
}

/** `side` and `line` are what a comment made here would be about. */
function numberCell(shown, kind, side, line) {
  const cell = document.createElement("div");
  cell.className = `number ${kind}`;
  if (shown !== null) cell.dataset.number = shown + 1;
  if (line !== null) Object.assign(cell.dataset, { side, line: line + 1 });
  return cell;
}

/** `moved` has, for each side, the lines that only moved. */
function drawRow(diff, row, shape, moved) {
  const node = document.createElement("div");
  node.className = `row ${shape}`;
  if (row.changed) node.classList.add("changed");
  const half = (side) => {
    const line = row[side];
    const change = side === "old" ? "del" : "add";
    const kind = line === null ? "none" : row.quiet ? "quiet" : !row.changed ? "" : moved?.[side].moved.has(line) ? `${change} moved` : change;
    const about = row.changed ? [side, line] : ["new", row.new];
    const code = codeCell(line === null ? [] : diff[about[0]][about[1]], kind);
    if (kind === "del" && diff.overwritten?.includes(line + 1)) {
      code.classList.add("later");
      code.prepend(h("span.later-mark", "later work"));
    }
    return { kind, about, code };
  };
  if (shape === "split") {
    for (const side of ["old", "new"]) {
      const { kind, about, code } = half(side);
      node.append(numberCell(row[side], kind, ...about), code);
    }
  } else {
    const side = row.new === null ? "old" : "new";
    const { kind, about, code } = half(side);
    for (const column of shape === "single" ? [side] : ["old", "new"])
      node.append(numberCell(row[column], kind, ...about));
    node.append(code);
  }
  return node;
}

/** Draw items into `body`. `how` draws what is not a row, and gives what goes before and after a row. Long diffs are drawn as they are reached. */
function drawItems(body, diff, items, shape, how) {
  const eager = items.length <= 3 * CHUNK;
  let holder = body;
  let rows = [];
  const flush = () => {
    const mine = rows;
    rows = [];
    if (!mine.length) return;
    const chunk = holder.appendChild(h("div.chunk"));
    const draw = () => {
      fill(
        chunk,
        mine.map((row) => [how.before?.(row), drawRow(diff, row, shape, how.moved), how.after?.(row)]),
      );
      chunk.style.height = "";
    };
    chunk.rows = mine;
    if (eager) return draw();
    chunk.classList.add("lazy");
    chunk.style.containIntrinsicSize = `auto ${mine.length * ROW_HEIGHT}px`;
    chunk.style.height = `${mine.length * ROW_HEIGHT}px`;
    how.lazily(chunk, draw);
  };
  for (const item of items) {
    if ("old" in item) {
      if (rows.push(item) === CHUNK) flush();
      continue;
    }
    flush();
    if ("bar" in item) holder = body.appendChild(how.hunk(item.bar));
    else holder.append(how.gap(item) ?? "");
  }
  flush();
  const last = diff.blocks.at(-1) ?? [0, 0];
  body.style.setProperty("--digits", Math.max(String(Math.max(diff.total, last[0] + last[1])).length, 2));
  if (diff.cut)
    body.append(
      h("p.remark", `${plural(diff.cut, "more changed line")} are not shown. \`bet review -p\` has them all.`),
    );
}

const fixedGap = ({ from, to }) => h("div.gap.fixed", plural(to - from, "unchanged line"));

/** What has no lines to show. */
function remarks(file, hasLines) {
  const said = file.notes.map((note) =>
    h("p.remark", note[0].toUpperCase() + note.slice(1).replace(" -> ", " \u2192 ")),
  );
  if (file.masked) said.push(h("p.remark", icon("lock"), "Masked, because this file may hold secrets."));
  if (!said.length && !hasLines)
    said.push(h("p.remark", file.change === "moved" ? "Moved, with its content unchanged." : "An empty file."));
  return said;
}

/** One file of an entry or a preview. */
function plainFile(diff, lazily) {
  const body = h("div.body", remarks(diff, diff.blocks.length));
  const shape = shapeOf(diff);
  const gap = (item) => (item.first || item.last ? null : fixedGap(item));
  if (diff.blocks.length) drawItems(body, diff, layOut(diff, { split: shape === "split" }), shape, { gap, lazily });
  const pills = [
    diff.adapted && h("span.pill.warn", "Adapted"),
    diff.overwritten?.length && h("span.pill.urgent", `${plural(diff.overwritten.length, "line")} of later work`),
  ];
  return h("section.file.card", h("header", letter(diff.change), pathName(diff), counts(diff), pills), body);
}

// In a split diff, a selection stays on the side where it began.
document.addEventListener("pointerdown", ({ target }) => {
  const code = target.closest?.(".split > .code");
  document.body.classList.toggle("selecting-old", Boolean(code?.nextSibling));
  document.body.classList.toggle("selecting-new", Boolean(code && !code.nextSibling));
});
