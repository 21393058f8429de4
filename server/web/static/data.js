// Where the review and its marks come from: the server, or for a report, the page itself.

const DATA = JSON.parse($("data").textContent);
const LIVE = DATA.live;

const state = {
  review: null,
  entries: new Map(), // by id, oldest first. Other people's have `other` set
  views: new Map(), // a FileView for each path
  comments: [], // also those that are only drafts, which have no `text`
  prompt: "", // the comments, worded for the agent
  delivery: {}, // `when` sent comments reach the agent, or the `reason` why they cannot
  marks: null, // the revision of the ticks and comments that are shown
  filter: "",
  cursor: null, // {view, hunk}
};

/** What the browser keeps. A report opened from disk may not be allowed to store anything. */
function storage(name) {
  const unstored = new Map(); // which lasts until the page is closed
  return {
    get(key, fallback) {
      try {
        return unstored.get(key) ?? JSON.parse(window[name].getItem(`bet ${key}`)) ?? fallback;
      } catch {
        return fallback;
      }
    },
    set(key, value) {
      try {
        window[name].setItem(`bet ${key}`, JSON.stringify(value));
        unstored.delete(key);
      } catch {
        unstored.set(key, value);
      }
    },
  };
}

const remembered = storage("localStorage");
const inThisTab = storage("sessionStorage");

async function call(name, given = {}) {
  const token = new URLSearchParams(location.search).get("token");
  const request = {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify({ session: state.review?.session, turn: state.review?.turn, new: state.review?.new, ...given }),
  };
  const reply = await fetch(`/api/${name}`, request).then(
    (response) => response.json(),
    () => ({ code: "gone", message: "The review's server has stopped.", hint: "Run `bet review --web` again." }),
  );
  if (reply.status !== "ok") throw reply;
  return reply;
}

const served = {
  review: (session, turn, onlyNew) => call("review", { session, turn, new: onlyNew }),
  file: ({ path, fingerprint }) => call("file", { path, fingerprint }),
  entry: async (id) => (await call("entry", { id })).diffs,
  viewed({ path, fingerprint, viewed }) {
    const stored = call("viewed", { path, fingerprint, viewed }).finally(() => (pendingTicks.delete(stored), ticking++));
    pendingTicks.add(stored);
    return stored;
  },
  comment: (comment) => call("comment", comment),
  marks: (drafts, { session, turn, shown } = state.review) => call("marks", { session, turn, shown, drafts }),
};

const embedded = {
  key: () => `${DATA.review.session} ${DATA.review.started}`,
  async review() {
    for (const file of DATA.review.files) file.viewed = remembered.get(`viewed ${file.fingerprint}`, false);
    return { ...DATA.review, redoable: [], ...(await this.marks([])) };
  },
  file: async (file) => DATA.files[DATA.review.files.indexOf(file)],
  entry: async (id) => DATA.entries[id],
  viewed: async (file) => remembered.set(`viewed ${file.fingerprint}`, file.viewed),
  async comment({ id, path, side, line, quote, text, was }) {
    const kept = remembered.get(`comments ${this.key()}`, []);
    const now = kept.find((other) => other.id === id)?.text ?? was;
    if (now !== was && now !== text) throw { code: "stale", message: "This comment was changed in another tab." };
    const comments = [...kept.filter((other) => other.id !== id), { id, path, side, line, quote, text }];
    remembered.set(
      `comments ${this.key()}`,
      comments.filter((each) => each.text),
    );
  },
  async marks(drafts) {
    const kept = remembered.get(`comments ${this.key()}`, []);
    const unsaved = drafts.filter(({ id }) => !kept.some((other) => other.id === id));
    const comments = [...kept, ...unsaved].map((comment) => this.placed({ text: "", ...comment }));
    comments.sort((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
    const fingerprints = DATA.review.files.map((file) => file.fingerprint);
    const ticked = fingerprints.filter((fingerprint) => remembered.get(`viewed ${fingerprint}`, false));
    return { comments, ticked, delivery: {}, prompt: this.prompt(comments.filter((comment) => comment.text)) };
  },
  /** A report has no history. A comment from an earlier report of the session goes to the nearest line of its text. */
  placed(comment) {
    const at = DATA.review.files.findIndex((file) => file.path === comment.path);
    const lines = DATA.files[at]?.[comment.side] ?? {};
    const same = Object.keys(lines).filter((line) => textOf(lines[line]) === comment.quote);
    const distance = (line) => Math.abs(line - (comment.line - 1));
    if (!same.length) return { ...comment, lost: true };
    const line = Number(same.reduce((a, b) => (distance(b) < distance(a) ? b : a))) + 1;
    return { ...comment, line, lost: false, fingerprint: DATA.review.files[at].fingerprint };
  },
  prompt(comments) {
    const { wording } = DATA.review;
    const say = (phrase, values) => wording[phrase].replace(/{(\w+)}/g, (_, name) => values[name]);
    const parts = comments.map(({ path, side, line, lost, quote, text }) => {
      const place = say(lost ? "lost" : side === "old" ? "removed by you" : "same", { path: oneLine(path), line });
      return say("comment", { place, quote: safe(quote), text: safe(text) });
    });
    return [wording.request, ...parts].join("\n\n") + "\n";
  },
};

const source = LIVE ? served : embedded;

/** Why an entry was made, in the best words that there are. */
function reasonOf(entry) {
  const said = entry.message || entry.declaration?.rationale;
  if (said) return said;
  if (entry.command) return `$ ${entry.command}`;
  const targets = entry.targets ?? [];
  const named = targets.length > 4 ? plural(targets.length, "entry", "entries") : targets.join(", ");
  if (entry.kind === "rollback") return `Rollback of ${named}`;
  if (entry.kind === "redo") return `Redo, reversing ${named}`;
  if (entry.kind === "restore") return `Restore to ${named || "the start"}`;
  if (entry.kind === "snapshot") return "Snapshot";
  if (onlyGaps(entry)) return entry.gaps[0].message;
  if (isUncertain(entry)) return `Changed, perhaps by ${entry.other ? "another" : "this"} session`;
  if (!entry.session) return "Changed outside bet";
  if (entry.other && !inOtherTurn(entry)) return `Changed by ${entry.agent ?? "another session"}`;
  const [file, ...more] = entry.files;
  const what = more.length || !file ? plural(entry.files.length, "file") : file.path.split("/").pop();
  const verb = { created: "Create", deleted: "Delete", moved: "Move" }[more.length ? "" : file?.change] ?? "Edit";
  return `${verb} ${what}`;
}

const turnOf = (entry) => !entry.other && state.review.turns.find((turn) => turn.number === entry.turn);
const inOtherTurn = (entry) => entry.other && entry.session === state.review.session && Boolean(entry.turn);
const isAdapted = (entry) => entry.flags?.includes("adapted");
const isGit = (entry) => entry.flags?.includes("git");
const isUncertain = (entry) => Boolean(entry.suspects?.length || entry.flags?.includes("uncertain"));
const onlyGaps = (entry) => !entry.files.length && Boolean(entry.gaps?.length);
const privateFiles = (entry) => entry.files.filter((file) => file.private);
const concernsAbout = (path) => state.review.attention.filter((concern) => concern.paths.includes(path));
const isUrgent = (kind) => state.review.urgent.includes(kind);
const topicPill = (kind) => h(isUrgent(kind) ? "span.pill.urgent" : "span.pill.warn", state.review.topics[kind]);

const AUTHORS = { unrecorded: "someone outside bet", unscanned: "an unknown author, as this file is not scanned" };

function entryLink(id) {
  if (!state.entries.has(id)) return h("span", AUTHORS[id] ?? id);
  return h("button.id", { title: reasonOf(state.entries.get(id)), onclick: () => showEntry(id) }, id);
}

function entryLinks(ids, most = 3) {
  return h(
    "span.ids",
    ids.slice(0, most).map(entryLink),
    ids.length > most && h("span", `+${amount(ids.length - most)}`),
  );
}

// Ticks and comments. They belong to the source, and this tab adds only the drafts of those being written.

const written = () => state.comments.filter((comment) => comment.text);

/** By session and then by id: the `text` typed, the text that it `was` begun from, and the comment's `origin`. */
const allDrafts = inThisTab.get("drafts", {});
const draftsKey = (session) => (LIVE ? `session ${session}` : embedded.key());
const drafts = ({ session } = state.review) => (allDrafts[draftsKey(session)] ??= {});
const draftOrigins = (review) => Object.values(drafts(review)).map((draft) => draft.origin);

/** Say whether something typed has not been saved, in one session or in any. */
function hasUnsaved(session) {
  const kept = session ? [allDrafts[draftsKey(session)] ?? {}] : Object.values(allDrafts);
  return kept.flatMap(Object.values).some(({ text, was }) => text !== was);
}

/** Change a draft, or with null drop it. */
function setDraft(id, changes, own = drafts()) {
  if (changes) own[id] = { ...own[id], ...changes };
  else delete own[id];
  inThisTab.set("drafts", allDrafts);
}

function startDraft({ id, path, fingerprint, side, line, quote, text }) {
  const { shown, turn = null } = state.review;
  setDraft(id, { text, was: text, origin: { id, path, fingerprint, side, line, quote, shown, turn } });
}

function dropDraft(comment) {
  setDraft(comment.id, null);
  state.comments = state.comments.filter((other) => other !== comment || other.text);
  drawComments();
}

/** Without text, the comment goes. If another tab has changed it meanwhile, only a second try overwrites that. */
async function saveDraft({ id }) {
  const own = drafts();
  const { origin, text, was, overrules } = own[id];
  try {
    await source.comment({ ...origin, text: text.trim(), was: overrules ?? was });
    setDraft(id, own[id]?.text === text ? null : own[id] && { was: text.trim() }, own);
  } catch (error) {
    if (error.code !== "stale") throw error;
    await loadMarks();
    setDraft(id, { overrules: state.comments.find((comment) => comment.id === id)?.text }, own);
    throw error;
  }
  await loadMarks();
}

let marksLoading = Promise.resolve();
let ticking = 0; // counts the ticks that this tab has stored, so that an answer from before one is known to be old
const pendingTicks = new Set();

/** Fetch the ticks and comments of the review that is shown, and draw what has changed. One load runs at a time. */
function loadMarks() {
  const load = async () => {
    const [{ review }, ticked] = [state, ticking];
    const marks = review && (await source.marks(draftOrigins(review)));
    if (!review || review !== state.review) return;
    const count = written().length;
    takeMarks(marks);
    if (ticked === ticking && !pendingTicks.size) drawTicksOf(marks.ticked);
    drawComments();
    if (count !== written().length) drawTop();
  };
  return (marksLoading = marksLoading.then(load, load));
}

function takeMarks({ comments, prompt, delivery, marks }) {
  const shown = new Set(state.review.files.map((file) => file.fingerprint));
  const listed = comments.filter((comment) => comment.text || drafts()[comment.id]);
  const ids = new Set(listed.map((comment) => comment.id));
  const begun = state.comments.filter((comment) => drafts()[comment.id] && !ids.has(comment.id));
  state.comments = [...listed, ...begun].map((each) => ({ ...each, lost: each.lost || !shown.has(each.fingerprint) }));
  Object.assign(state, { prompt, delivery, marks });
}

function drawTicksOf(ticked) {
  const fingerprints = new Set(ticked);
  for (const view of state.views.values()) {
    if (view.file.viewed === fingerprints.has(view.file.fingerprint)) continue;
    view.file.viewed = !view.file.viewed;
    view.drawHeader();
    // The page never moves under a reader, so a file in sight stays open.
    if (!view.file.viewed || document.hidden || !onScreen(view.node)) view.fold(view.file.viewed);
  }
  drawTicks();
}
