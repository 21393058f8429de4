// Turns. The page shows either a whole session or some of its turns, and the address says which.

/** Name what is shown, in words that can follow "the" or "this". */
const subject = () => (!state.review.turn ? "session" : state.review.turn.includes("..") ? "turns" : "turn");
const turnName = () => `${subject() === "turns" ? "Turns" : "Turn"} ${state.review.turn}`;
const turnState = (number) => state.review.all_turns.find((turn) => String(turn.number) === String(number));

function turnPill(number) {
  const turn = turnState(number);
  return turn?.undone ? h("span.pill", "Undone") : turn?.partly_undone && h("span.pill.warn", "Partly undone");
}

/** Return the session and the turn that the address asks for, and whether to leave out the accepted work. */
function addressed() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("session") && !given.has("turn")) return [DATA.session, DATA.turn, DATA.new];
  return [given.get("session") ?? DATA.session, given.get("turn"), given.has("new")];
}

/** Show one turn, or with null the whole session. */
async function goToTurn(number, onlyNew = false) {
  const session = state.review?.session ?? addressed()[0];
  const hash = `#${new URLSearchParams(number === null ? { session } : { session, turn: number })}${onlyNew ? "&new" : ""}`;
  if (hash !== location.hash) history.pushState(null, "", hash);
  closeOverlays();
  await refresh();
  if (!$("top").contains(document.activeElement)) $("main").focus({ preventScroll: true });
}

/** Return the turn after or before those that are shown. From the whole session, that is the first or the last. */
function neighbour(step) {
  const ends = state.review.turn?.split("..").map(Number);
  return step > 0
    ? state.review.all_turns.find(({ number }) => !ends || number > ends.at(-1))
    : state.review.all_turns.findLast(({ number }) => !ends || number < ends[0]);
}

const moveByTurn = (step) => () => neighbour(step) && goToTurn(neighbour(step).number);

async function undoTurn(number) {
  await goToTurn(number);
  if (state.review.turn === String(number)) proposeUndo({ scope: "session" });
}

function turnPicker() {
  const { turn, all_turns } = state.review;
  if (!turn && all_turns.length < 2) return null;
  return button("", "Turns", showTurns, turn ? h("b", turnName()) : "All turns", icon("down"));
}

/** The line above a turn's prompt, with the ways to the other turns and back to the session. */
function turnBar() {
  const step = (by, label, name) =>
    Object.assign(button(".small.bare", label, moveByTurn(by), icon(name)), { disabled: !neighbour(by) });
  return h(
    "nav.turn-bar",
    { "aria-label": "Turn" },
    h("b", turnName()),
    turnPill(state.review.turn),
    h("span.grow"),
    LIVE && [
      button(".small", "Whole session", () => goToTurn(null)),
      step(-1, "Previous turn", "left"),
      step(1, "Next turn", "right"),
    ],
  );
}

/** A turn's heading in the timeline. */
function turnHeading({ number, prompt }) {
  const offered = LIVE && turnState(number) && state.review.turn !== String(number);
  const undo = () => undoTurn(number);
  return h(
    "div.prompt",
    h(
      "header",
      h("h3", `Turn ${number}`),
      turnPill(number),
      h("span.grow"),
      offered && button(".quiet.small", `View turn ${number}`, () => goToTurn(number), "View"),
      offered && !turnState(number)?.undone && button(".quiet.small.bare", `Undo turn ${number}`, undo, icon("undo")),
    ),
    prompt && h("p.clamp", { title: prompt }, prompt),
  );
}

async function showTurns() {
  const dialog = openDialog("Turns", { slim: true });
  const row = (number, ...content) => {
    const onclick = () => (dialog.close(), goToTurn(number));
    const current = String(number) === String(state.review.turn ?? null);
    return h("button.session", { onclick, "aria-current": current }, content);
  };
  try {
    const { prompts } = await call("prompts");
    const turns = state.review.all_turns.map(({ number, files }) =>
      row(
        number,
        h("span.facts", h("b", `Turn ${number}`), h("span", plural(files, "file")), turnPill(number)),
        prompts[number] ? h("span.clamp", prompts[number]) : h("span.dim", "No prompt was recorded."),
      ),
    );
    const list = h("div", row(null, h("b", "Whole session")), turns);
    dialog.show(list);
    list.querySelector("[aria-current=true]")?.focus();
  } catch (error) {
    dialog.fail(error);
  }
}
