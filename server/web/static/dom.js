// Building elements. Text from files and agents only ever becomes a text node or a plain attribute.
// The scripts are joined in the order that page.py gives, and share one scope.
"use strict";

// Control characters but tab and LF, invisible and direction-changing ones, and bytes that were not UTF-8.
const UNSAFE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff\ud800-\udfff]/gu;

const ICONS = {
  undo: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H6",
  redo: "m10 3 3 3-3 3m3-3H6.5a3.5 3.5 0 0 0 0 7H10",
  down: "m4.5 6.5 3.5 3.5 3.5-3.5",
  left: "M9.5 4.5 6 8l3.5 3.5",
  right: "M6.5 4.5 10 8l-3.5 3.5",
  above: "M8 13V4M4.5 7.5 8 4l3.5 3.5",
  below: "M8 3v9m-3.5-3.5L8 12l3.5-3.5",
  unfold: "m5 5.5 3-3 3 3m-6 5 3 3 3-3",
  check: "m3.5 8.5 3 3 6-7",
  close: "m4 4 8 8m0-8-8 8",
  tree: "M2 3h12v10H2zM6 3v10",
  timeline: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2m0 3v3.2l2 1.3",
  comment: "M2.5 3h11v8H8l-3 2.5V11H2.5z",
  theme: "M13.5 9.5a5.8 5.8 0 1 1-7-7 4.8 4.8 0 0 0 7 7",
  keys: "M1.5 4h13v8.5h-13zM4.5 6.8h0m2.3 0h0m2.4 0h0m2.3 0h0M5.5 9.8h5",
  alert: "M8 2.2 14.2 13H1.8zM8 6.5v3m0 1.7h0",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
};

const $ = (id) => document.getElementById(id);

function escaped(character) {
  const code = character.charCodeAt(0);
  return code < 256 ? "\\x" + code.toString(16).padStart(2, "0") : "\\u" + code.toString(16).padStart(4, "0");
}

const safe = (text) => text.replace(UNSAFE, escaped);
const oneLine = (text) => safe(text).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
const amount = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");
const plural = (count, one, many = one + "s") => `${amount(count)} ${count === 1 ? one : many}`;
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** `h("button.link", {onclick}, "text")`. Children may be nested arrays; those that are false or empty are dropped. */
function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, safe(String(value)));
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(typeof child === "string" ? safe(child) : child);
  return node;
}

/** Give a node these children. Those that are in order stay put, and so keep the focus or a click that has begun. */
function arrange(node, children) {
  const wanted = new Set(children);
  for (const child of [...node.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, at) => node.children[at] === child || node.insertBefore(child, node.children[at]));
}

/** Split a message into text and, for what is in backticks, `code` elements. */
const withCode = (text = "") => text.split(/`([^`]+)`/).map((piece, n) => (n % 2 ? h("code", piece) : piece));

function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/** A button whose `label` is its name even where only its icon shows. */
function button(classes, label, onclick, ...content) {
  return h(`button.button${classes}`, { "aria-label": label, title: label, onclick }, content.length ? content : label);
}

function counts({ added, removed }) {
  return h(
    "span.counts",
    added && h("span.plus", `+${amount(added)}`),
    removed && h("span.minus", `\u2212${amount(removed)}`),
  );
}

function letter(change) {
  return h(
    `span.letter.${change}`,
    { title: change },
    { created: "A", modified: "M", deleted: "D", moved: "R" }[change],
  );
}

function pathName(file) {
  const cut = file.path.lastIndexOf("/") + 1;
  const folder = (file.moved_from ? `${file.moved_from} \u2192 ` : "") + file.path.slice(0, cut);
  const name = oneLine(file.path.slice(cut));
  return h("h3.path", { title: folder + name }, h("span.dim.clip", oneLine(folder)), h("b.clip", name));
}

/** Gives a function that puts off drawing a node until it comes near the visible part of `root`. */
function lazyWithin(root) {
  const due = new WeakMap();
  const draw = (node) => {
    observer.unobserve(node);
    const work = due.get(node);
    due.delete(node);
    work?.();
  };
  const observer = new IntersectionObserver(
    (seen) => seen.forEach((entry) => entry.isIntersecting && draw(entry.target)),
    { root, rootMargin: "1500px 0px" },
  );
  const lazily = (node, work) => {
    due.set(node, work);
    observer.observe(node);
    return node;
  };
  return Object.assign(lazily, { now: draw });
}

/** Only one node within `root` has the class `current`. */
function makeCurrent(root, selector, node) {
  for (const other of root.querySelectorAll(`${selector}.current`)) other.classList.remove("current");
  node?.classList.add("current");
}

function toast(text, { action, act, failed, stay } = {}) {
  const click = () => (node.remove(), act());
  const node = h(
    failed ? "div.toast.failed" : "div.toast",
    h("span.prose", text),
    action && h("button", { onclick: click }, action),
  );
  fill($("toasts"), node);
  if (!stay) setTimeout(() => node.remove(), action || failed ? 10000 : 4000);
  return node;
}

const explain = (error) => [error.message, error.hint].filter(Boolean).join(" ");
const complain = (error) => toast(explain(error), { failed: true });
