// Gaps, which a review cannot show or an undo leaves, and private files, whose content is never shown.

const GAP_LABELS = {
  not_stored: "Not stored",
  conflict: "Conflict",
  unrecorded: "Unrecorded",
  git: "Git",
  elsewhere: "Elsewhere",
  uncertain: "Uncertain",
  kept: "Kept",
};
const GAPS_PER_REASON = 3;
const MOST_PRIVATE = 8;
const PRIVATE_DONE = { created: "Created", modified: "Changed", deleted: "Deleted" };
const PRIVATE_PLANNED = { created: "Will be put back", modified: "Will be overwritten", deleted: "Will be deleted" };

/** Make list rows for the first `most` items, and a last row whose button shows the others. */
function folded(items, most, row, more) {
  if (items.length <= most + 1) return items.map(row);
  const onclick = () => fold.replaceWith(fill(new DocumentFragment(), items.slice(most).map(row)));
  const fold = h("li", h("p", h("button.link", { onclick }, `Show ${amount(items.length - most)} ${more}`)));
  return [items.slice(0, most).map(row), fold];
}

/** List gaps by reason, the gravest first. Each reason is folded by itself, so that none hides another. */
function gapsCard(gaps, title, about) {
  if (!gaps?.length) return null;
  const reasons = new Set([...Object.keys(GAP_LABELS), ...gaps.map((gap) => gap.reason)]);
  const row = ({ reason, message, hint }) =>
    h(
      "li",
      h("span.pill.urgent", GAP_LABELS[reason] ?? reason),
      h("p", withCode(oneLine(message))),
      hint && h("p.dim", withCode(oneLine(hint))),
    );
  const rows = [...reasons].map((reason) =>
    folded(
      gaps.filter((gap) => gap.reason === reason),
      GAPS_PER_REASON,
      row,
      "more like these",
    ),
  );
  const heading = h("h2", icon("alert"), title, h("span.pill.urgent", amount(gaps.length)));
  return h("section.card.listing.gaps", h("header", heading, about && h("p", about)), h("ul", rows));
}

/** List private files. `words` describes each kind of change. */
function privateCard(files, words, about = "Their content is never shown.") {
  if (!files.length) return null;
  const row = ({ path, change }) =>
    h("li", letter(change), h("p", h("span.place.mono", oneLine(path)), h("span.dim", words[change] ?? change)));
  const heading = h("h2", icon("lock"), "Private files", h("span.pill", amount(files.length)));
  return h(
    "section.card.listing.private",
    h("header", heading, h("p.dim", about)),
    h("ul", folded(files, MOST_PRIVATE, row, "more")),
  );
}

function distinctGaps(...lists) {
  return [...new Map(lists.flat().map((gap) => [JSON.stringify([gap.path, gap.reason, gap.message]), gap])).values()];
}

/** Return the gaps that an entry holds, and those that the review has for the entry's private files. */
function gapsOf(entry) {
  const paths = new Set(privateFiles(entry).map((file) => file.path));
  return distinctGaps(entry.gaps ?? [], paths.size ? state.review.gaps.filter((gap) => paths.has(gap.path)) : []);
}
