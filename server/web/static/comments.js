// Comments on lines, and the prompt that they make. One that is being written has a `draft`.

const written = () => state.comments.filter((comment) => comment.text);

/** Move a file's comments to where their lines are now. Gives those whose line has gone. */
function anchorComments(path, diff) {
  return state.comments.filter((comment) => {
    if (comment.path !== path) return false;
    const lines = diff[comment.side];
    const same = Object.keys(lines).filter((line) => textOf(lines[line]) === comment.quote);
    const distance = (line) => Math.abs(line - (comment.line - 1));
    comment.lost = !same.length;
    if (!comment.lost) comment.line = Number(same.reduce((a, b) => (distance(b) < distance(a) ? b : a))) + 1;
    return comment.lost;
  });
}

function startComment(view, side, line, row) {
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const comment = {
    id,
    path: view.file.path,
    side,
    line,
    quote: textOf(view.diff[side][line - 1]),
    text: "",
    draft: "",
  };
  const node = commentNode(comment);
  let last = row;
  while (last.nextSibling?.matches(".comment")) last = last.nextSibling;
  state.comments.push(comment);
  last.after(node);
  node.querySelector("textarea").focus();
}

/** Without text, the comment goes. */
async function saveComment(comment, text) {
  if (text !== comment.text) await source.comment({ ...comment, text });
  comment.text = text;
  delete comment.draft;
  if (!text) state.comments = state.comments.filter((other) => other !== comment);
  drawTop();
}

const placeOf = (comment) => `${comment.side === "old" ? "Removed line" : "Line"} ${comment.line}`;

function commentNode(comment) {
  const node = h("div.comment");
  const finish = (text) =>
    saveComment(comment, text).then(() => {
      text ? draw() : node.remove();
      $("main").focus({ preventScroll: true });
    }, complain);
  const edit = () => {
    comment.draft = comment.text;
    draw();
    node.querySelector("textarea").focus();
  };
  const editor = () => {
    const onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) finish(area.value.trim());
      if (event.key === "Escape") area.value === comment.text ? finish(comment.text) : area.blur();
    };
    const oninput = () => (comment.draft = area.value);
    const area = h("textarea", {
      rows: 3,
      "aria-label": "Comment",
      placeholder: "What should the agent change here?",
      onkeydown,
      oninput,
    });
    area.value = comment.draft;
    const save = button(".small.primary", "Save comment", () => finish(area.value.trim()));
    return [
      area,
      h(
        "footer",
        h("span.dim.grow.roomy", "Ctrl+Enter saves"),
        button(".small", "Cancel", () => finish(comment.text)),
        save,
      ),
    ];
  };
  const draw = () => {
    const editing = "draft" in comment;
    const actions = [
      button(".small.quiet", "Edit comment", edit, "Edit"),
      button(".small.quiet", "Delete comment", () => finish(""), "Delete"),
    ];
    const why = state.review.turn ? "is not in this diff" : "has changed since";
    const place = placeOf(comment) + (comment.lost ? `, which ${why}` : "");
    const quote = comment.lost && h("code.dim.clip", comment.quote);
    fill(
      node,
      h(
        "div",
        h("header", h("span.grow", place), !editing && actions),
        quote,
        editing ? editor() : h("p.prose", comment.text),
      ),
    );
  };
  draw();
  return node;
}

function commentsAsPrompt() {
  const sorted = written().sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  const parts = sorted.map((comment) => {
    const unseen = comment.lost || !state.views.has(comment.path);
    const gone = unseen ? ` (this line ${state.review.turn ? "may have" : "has"} changed since)` : "";
    const place = comment.side === "old" ? ` (line ${comment.line}, which you removed)` : `:${comment.line}${gone}`;
    return `${oneLine(comment.path)}${place}\n> ${safe(comment.quote)}\n${safe(comment.text)}`;
  });
  return ["Please address these review comments on your changes.", ...parts].join("\n\n") + "\n";
}

async function showComments() {
  if (!written().length) {
    const hint =
      "Click a line's number, or press c, to comment on it. The comments gather here as one prompt for the agent.";
    return void openDialog("Comments", { slim: true }).show(h("p.empty", hint));
  }
  const views = written().map((comment) => state.views.get(comment.path));
  await Promise.all(views.map((view) => view?.load())); // which brings their line numbers up to date
  const dialog = openDialog(`${plural(written().length, "comment")}, as a prompt for the agent`, { slim: true });
  const area = h("textarea.mono", { rows: 14, readonly: "", "aria-label": "Prompt" });
  area.value = commentsAsPrompt();
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(area.value);
      dialog.close();
      toast("Copied. Paste it to the agent.");
    } catch {
      area.select();
      dialog.note("The browser would not copy it. Press Ctrl+C.");
    }
  };
  const clear = async () => {
    dialog.close();
    const gone = written().map((comment) => [comment, comment.text]);
    const set = async (texts) => {
      for (const [comment, text] of texts) {
        if (!state.comments.includes(comment)) state.comments.push(comment);
        await saveComment(comment, text);
      }
      for (const view of new Set(views)) view?.redraw();
    };
    await set(gone.map(([comment]) => [comment, ""])).catch(complain);
    toast(`Deleted ${plural(gone.length, "comment")}.`, { action: "Bring back", act: () => set(gone).catch(complain) });
  };
  dialog.show(area, [button("", "Delete all", clear), button(".primary", "Copy prompt", copy)]);
}
