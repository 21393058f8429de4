// Comments on lines, on the page. The source says where each one is; data.js keeps them and their drafts.

const commentNodes = new Map(); // by id. A comment keeps its element, so that typing survives a redraw
const drawnAt = new Map(); // by id: where the comment was when its file was last drawn
const strayList = h("div");
const strays = h("section.card.strays", { "aria-label": "Comments outside this diff", hidden: "" });
const unsentCount = h("button.link", { onclick: () => showComments() });
const sendButton = (classes) => button(`${classes}.primary`, "Send to the agent", () => sendComments({}));
const outbox = h("div.outbox.card", { hidden: "" }, unsentCount, sendButton(".small"));
let typingIn = null; // the text area that has the focus, or had it until a redraw took it out of the page
let listing = null; // draws the list of comments, while its dialog is open

$("files").after(fill(strays, h("h2", icon("comment"), "Comments outside this diff"), strayList));
$("toasts").before(outbox);

const spotOf = ({ path, side, line, lost }) => JSON.stringify([path, side, line, !lost]);

/** Return those of a file's comments that have no line in what was sent of its diff. */
function anchorComments(path, diff) {
  const own = state.comments.filter((comment) => comment.path === path);
  for (const comment of own) {
    drawnAt.set(comment.id, spotOf(comment));
    comment.lost ||= !diff[comment.side][comment.line - 1];
  }
  return own.filter((comment) => comment.lost);
}

function startComment(view, side, line, row) {
  const { path, fingerprint } = view.file;
  const id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const quote = textOf(view.diff[side][line - 1]);
  const comment = { id, path, fingerprint, side, line, quote, text: "", state: "unsent" };
  let last = row;
  while (last.nextSibling?.matches(".comment")) last = last.nextSibling;
  state.comments.push(comment);
  drawnAt.set(id, spotOf(comment));
  startDraft(comment);
  last.after(commentNode(comment));
  commentNode(comment).querySelector("textarea").focus();
  loadMarks().catch(() => {}); // which anchors the draft while the server still has this diff
}

const FATES = {
  changed: "which has changed since",
  removed: "which has since been removed",
  "no file": "in a file that is gone",
  lost: "which is no longer there",
};

function placeOf({ path, side, line, lost, replaced, disk }) {
  if (!lost) return `${side === "old" ? "Removed line" : "Line"} ${line}${replaced ? `, ${FATES.changed}` : ""}`;
  if (side === "old" && !disk?.fate.startsWith("same")) return `A removed line, near line ${line}`;
  const fate = FATES[disk?.fate] ?? (state.views.has(path) && "which is not in this diff");
  return `Line ${line}${fate ? `, ${fate}` : ""}`;
}

const arrival = () => (state.delivery.when === "call" ? "after its next edit or command" : "with your next prompt in that session");

function statePill(comment) {
  if (!LIVE || !comment.text) return null;
  if (comment.state === "delivered") return h("span.pill.done", { title: "The agent has been told" }, "Delivered");
  if (comment.state === "unsent") return h("span.pill", "Unsent");
  const { reason } = state.delivery;
  return reason
    ? h("span.pill.urgent", { title: reason }, "Cannot be delivered")
    : h("span.pill.warn", { title: `The agent gets it ${arrival()}` }, "Waiting");
}

/** One comment, which is shown or being written. Its text area lasts as long as its draft. */
class CommentBox {
  constructor(id, { named }) {
    Object.assign(this, { id, named, header: h("header"), above: h("div.above"), body: h("div.writing") });
    this.node = h("div.comment", h("div", this.header, this.above, this.body));
  }

  get comment() {
    return state.comments.find((comment) => comment.id === this.id);
  }

  draw() {
    const { comment } = this;
    const draft = drafts()[this.id];
    const named = this.named || !state.views.has(comment.path);
    const gist = JSON.stringify([comment, draft?.was, named, state.delivery]);
    if (draft && this.area && this.area.value !== draft.text) this.area.value = draft.text;
    if (gist === this.gist) return this.node;
    this.gist = gist;
    const place = h("span.grow", named && [this.pathLink(), " "], placeOf(comment));
    fill(this.header, place, statePill(comment), !draft && this.actions());
    const change = draft && draft.was !== comment.text && (comment.text ? "changed it to:" : "deleted this comment.");
    fill(
      this.above,
      (named || comment.lost || comment.replaced) && h("code.dim.clip", comment.quote),
      change && h("p.notice", `Another tab has ${change}`, comment.text && h("b", comment.text)),
    );
    if (!draft) (this.area = null), fill(this.body, h("p.prose", comment.text));
    else if (!this.area) fill(this.body, this.editor(draft));
    return this.node;
  }

  pathLink() {
    const { path } = this.comment;
    if (!state.views.has(path)) return h("b.mono", oneLine(path));
    return h("button.link.mono", { onclick: () => goToComment(this.comment) }, oneLine(path));
  }

  actions() {
    const edit = () => (startDraft(this.comment), drawComments(), this.area.focus());
    const send = (waiting) => () => sendComments({ ids: [this.id], waiting });
    const { state: now } = this.comment;
    return h(
      "span.actions",
      now === "waiting" && button(".small.quiet", "Take back", send(false)),
      now === "delivered" && state.delivery.when && button(".small.quiet", "Send again", send(true)),
      button(".small.quiet", "Edit comment", edit, "Edit"),
      button(".small.quiet", "Delete comment", () => deleteComments([this.comment]), "Delete"),
    );
  }

  editor(draft) {
    const leave = () => (this.node.closest("dialog .content") ?? $("main")).focus({ preventScroll: true });
    const save = () => (leave(), saveDraft(this.comment).catch((error) => (this.area?.focus(), report(error))));
    const cancel = () => (leave(), dropDraft(this.comment));
    const onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) save();
      if (event.key !== "Escape") return;
      event.preventDefault(); // or it would close the dialog too
      area.value === this.comment.text ? cancel() : leave();
    };
    const area = (this.area = h("textarea", {
      rows: 3,
      "aria-label": "Comment",
      placeholder: "What should the agent change here?",
      onkeydown,
      oninput: () => setDraft(this.id, { text: area.value, time: Date.now() }),
      onfocus: () => (typingIn = area),
    }));
    area.value = draft.text;
    const buttons = [button(".small", "Cancel", cancel), button(".small.primary", "Save comment", save)];
    return [area, h("footer", h("span.dim.grow.roomy", "Ctrl+Enter saves"), buttons)];
  }
}

function boxOf(boxes, { id }, named = false) {
  if (!boxes.has(id)) boxes.set(id, new CommentBox(id, { named }));
  return boxes.get(id);
}

const commentNode = (comment) => boxOf(commentNodes, comment).draw();

/** Scroll to a comment. Its row may be in a part of the file that has not been drawn yet. */
async function goToComment(comment) {
  document.querySelector("dialog")?.close();
  const view = state.views.get(comment.path);
  if (view?.node.hidden) setFilter("");
  view?.fold(false);
  await view?.load();
  drawRowOf(comment);
  commentNode(comment).scrollIntoView({ block: "center" });
}

function drawRowOf({ path, side, line }) {
  const chunks = state.views.get(path)?.body.querySelectorAll(".chunk") ?? [];
  for (const chunk of chunks) if (chunk.rows.some((row) => row[side] === line - 1)) lazily.now(chunk);
}

/** Give the focus back to the comment that was being typed, if a redraw has taken it away. */
function resumeTyping() {
  const box = typingIn && [...commentNodes.values()].find(({ area }) => area === typingIn);
  if (!box?.comment || document.activeElement !== document.body) return;
  drawRowOf(box.comment);
  typingIn.focus({ preventScroll: true });
}

/** After a reload, or on coming back to a session or turn, go on with the comment that was last typed there. */
async function resumeDraft() {
  const isHere = ({ id }) => drafts()[id]?.time && drafts()[id].origin.turn === (state.review.turn ?? null);
  const [comment] = state.comments.filter(isHere).sort((a, b) => drafts()[b.id].time - drafts()[a.id].time);
  if (!comment || document.querySelector("dialog[open]")) return;
  await goToComment(comment);
  commentNode(comment).querySelector("textarea")?.focus();
}

new MutationObserver(resumeTyping).observe($("main"), { childList: true, subtree: true });
for (const name of ["focusin", "pointerdown"]) addEventListener(name, ({ target }) => target === typingIn || (typingIn = null));

/** Bring every comment on the page up to date. Only the files in which one has come or moved are redrawn. */
function drawComments() {
  const ids = new Set(state.comments.map((comment) => comment.id));
  for (const id of [...drawnAt.keys(), ...commentNodes.keys()].filter((id) => !ids.has(id))) {
    commentNodes.get(id)?.node.remove();
    for (const map of [commentNodes, drawnAt]) map.delete(id);
  }
  for (const box of commentNodes.values()) box.draw();
  const [inside, outside] = [true, false].map((is) => state.comments.filter(({ path }) => state.views.has(path) === is));
  const moved = inside.filter((comment) => drawnAt.get(comment.id) !== spotOf(comment));
  for (const { id } of moved) commentNodes.get(id)?.node.remove();
  for (const path of new Set(moved.map((comment) => comment.path))) state.views.get(path).redraw();
  for (const { id } of outside) drawnAt.delete(id);
  strays.hidden = !outside.length;
  arrange(strayList, outside.map(commentNode));
  const unsent = inState("unsent").length;
  outbox.hidden = !(LIVE && unsent && state.delivery.when);
  unsentCount.textContent = plural(unsent, "unsent comment");
  listing?.();
}

const inState = (name) => written().filter((comment) => comment.state === name);

/** Say what went wrong where it can be seen, since a dialog covers the toasts. */
const report = (error) => (listing ? listing(explain(error)) : complain(error));

async function sendComments(which) {
  try {
    await call("send", which).finally(loadMarks);
    if (which.waiting !== false && !listing) toast(`Sent. The agent will be told ${arrival()}.`);
  } catch (error) {
    report(error);
  }
}

async function deleteComments(comments) {
  const { session } = state.review;
  const gone = comments.map((comment) => ({ ...comment }));
  const set = async (change) => {
    for (const comment of gone) await source.comment({ ...comment, session, ...change(comment) });
  };
  const restore = () => set(() => ({ was: "" })).finally(loadMarks).catch(report);
  try {
    await set(({ text }) => ({ text: "", was: text })).finally(loadMarks);
    const said = `Deleted ${plural(gone.length, "comment")}.`;
    if (listing) listing([`${said} `, h("button.link", { onclick: () => (listing(""), restore()) }, "Bring back")]);
    else toast(said, { action: "Bring back", act: restore });
  } catch (error) {
    report(error);
  }
}

function deliveryNote() {
  const { reason } = state.delivery;
  if (!LIVE) return h("p.dim", "This report cannot send comments. Copy them, and paste them to the agent.");
  if (reason) return h("p.notice", h("b", "These cannot be sent. Copy them instead."), withCode(reason));
  const waiting = inState("waiting").length;
  return h("p.dim", `${waiting ? "The agent gets those that wait" : "Once sent, they reach the agent"} ${arrival()}.`);
}

async function showComments() {
  const dialog = openDialog("Comments", { slim: true, onclose: () => listing === draw && (listing = null) });
  const [boxes, note, list] = [new Map(), h("div"), h("div.comments")];
  const area = h("textarea.mono", { rows: 10, readonly: "", "aria-label": "Prompt" });
  const prompt = h("details.as-prompt", h("summary", icon("down"), "As a prompt"), area);
  const copy = async () => {
    try {
      await loadMarks().catch(() => {}); // the files may have changed since the dialog opened
      await navigator.clipboard.writeText(area.value);
      dialog.close();
      toast("Copied. Paste it to the agent.");
    } catch {
      prompt.open = true;
      area.select();
      dialog.note("The browser would not copy it. Press Ctrl+C.");
    }
  };
  const [clearButton, copyButton, send] = [
    button("", "Delete all", () => (dialog.close(), (listing = null), deleteComments(written()))),
    button("", "Copy prompt", copy),
    sendButton(""),
  ];
  const actions = () => {
    const canSend = Boolean(LIVE && state.delivery.when && inState("unsent").length);
    copyButton.classList.toggle("primary", !canSend);
    return written().length ? [clearButton, copyButton, canSend && send] : [];
  };
  const hint = "Click a line's number, or press c, to comment on it. The comments gather here, to go to the agent.";
  const draw = (remark) => {
    const nodes = state.comments.map((comment) => boxOf(boxes, comment, true).draw());
    arrange(list, nodes);
    fill(note, nodes.length ? deliveryNote() : h("p.empty", hint));
    prompt.hidden = !written().length;
    area.value = state.prompt;
    dialog.offer(actions());
    if (remark !== undefined) dialog.note(remark);
  };
  const problem = await loadMarks().then(() => "", explain);
  if (!dialog.isOpen()) return;
  dialog.show([note, list, prompt], actions());
  (listing = draw)(problem);
}
