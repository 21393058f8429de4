// Where the review comes from: the server, or for a report, the page itself.

const DATA = JSON.parse($("data").textContent);
const LIVE = DATA.live;

const state = {
  review: null,
  entries: new Map(), // by id, oldest first. Other people's have `other` set
  views: new Map(), // a FileView for each path
  comments: [],
  filter: "",
  cursor: null, // {view, hunk}
};

/** What this browser remembers. A report opened from disk may not be allowed to store anything. */
const remembered = {
  get(key, fallback) {
    try {
      return JSON.parse(localStorage.getItem(`bet ${key}`)) ?? fallback;
    } catch {
      return fallback;
    }
  },
  set(key, value) {
    try {
      localStorage.setItem(`bet ${key}`, JSON.stringify(value));
    } catch {
      // It lasts until the page is closed.
    }
  },
};

async function call(name, given = {}) {
  const token = new URLSearchParams(location.search).get("token");
  const request = {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify({ session: state.review?.session, turn: state.review?.turn, ...given }),
  };
  const reply = await fetch(`/api/${name}`, request).then(
    (response) => response.json(),
    () => ({ code: "gone", message: "The review's server has stopped.", hint: "Run `bet review --web` again." }),
  );
  if (reply.status !== "ok") throw reply;
  return reply;
}

const served = {
  review: (session, turn) => call("review", { session, turn }),
  file: ({ path, fingerprint }) => call("file", { path, fingerprint }),
  entry: async (id) => (await call("entry", { id })).diffs,
  viewed: ({ path, fingerprint, viewed }) => call("viewed", { path, fingerprint, viewed }),
  comment: (comment) => call("comment", comment),
};

const embedded = {
  key: () => `${DATA.review.session} ${DATA.review.started}`,
  async review() {
    for (const file of DATA.review.files) file.viewed = remembered.get(`viewed ${file.fingerprint}`, false);
    return { ...DATA.review, redoable: [], comments: remembered.get(`comments ${this.key()}`, []) };
  },
  file: async (file) => DATA.files[DATA.review.files.indexOf(file)],
  entry: async (id) => DATA.entries[id],
  viewed: async (file) => remembered.set(`viewed ${file.fingerprint}`, file.viewed),
  async comment(comment) {
    const others = state.comments.filter((other) => other.id !== comment.id);
    const kept = [...others, comment].filter((each) => each.text);
    remembered.set(
      `comments ${this.key()}`,
      kept.map(({ draft, ...rest }) => rest),
    );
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
