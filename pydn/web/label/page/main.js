/** The labelling page. This joins its parts: keys and buttons to commands, and the server's news to the page. */

import { GONE, Refusal } from "./api.js";
import { classList, drawClasses } from "./classes.js";
import { COMMANDS, choose, edit, mode, setMode } from "./commands.js";
import { element, make, notify } from "./dom.js";
import { gallery, refreshGallery } from "./gallery.js";
import { drawPanel, drawSaved, showGone } from "./panel.js";
import { isDragging } from "./pointer.js";
import { edits, saveAll, unsaved } from "./sheets.js";
import { poll, refreshStatus, server, status } from "./status.js";
import { askAgain, awaited, drawStrip, refreshShown, show, showNext } from "./strip.js";

const REPEATING = [
  "back",
  "forth",
  "select",
  "move",
  "leap",
  "resize",
  "undo",
  "redo",
  "closer",
  "further",
  "pan",
];

let before = status;
let isFetching = false;

/**
 * A key as the table of commands writes it. Digits go by their place, since Shift changes their letter.
 * So do the letters of another alphabet.
 * @param {KeyboardEvent} event
 */
function keyName({ key, code, shiftKey, ctrlKey, metaKey }) {
  const isSign = /^[?+=-]$/.test(key);
  let name = key.length === 1 ? key.toUpperCase() : key;
  if (code.startsWith("Key") && !/^[ -~]+$/.test(key)) name = code.slice(-1);
  if (/^(Digit|Numpad)\d$/.test(code) && !isSign) name = "1…0";
  if (key.startsWith("Arrow")) name = "Arrows";
  if (key === " ") name = "Space";
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shiftKey && !isSign ? "Shift+" : ""}${name}`;
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const isOnControl = event.target instanceof HTMLButtonElement && ["Enter", " ", "Tab"].includes(event.key);
  if (event.altKey || isOnControl || event.target instanceof HTMLSelectElement) return;
  if (document.querySelector("dialog[open]")) return;
  const name = keyName(event);
  const found = Object.entries(COMMANDS).find(
    ([, { keys, when }]) => keys.split(" ").includes(name) && (when?.() ?? true),
  );
  if (!found) return;
  event.preventDefault();
  const [command, { run }] = found;
  const mustWait = awaited !== undefined || (isDragging() && command !== "escape");
  if (!mustWait && (!event.repeat || REPEATING.includes(command))) run(event, name);
}

/** @param {MouseEvent} event */
function click(event) {
  const button = event.target instanceof Element ? event.target.closest("button") : null;
  if (event.detail) button?.blur(); // or else Enter would press it again
  const command = COMMANDS[button?.dataset.command ?? ""];
  if (command && (command.when?.() ?? true) && awaited === undefined)
    command.run(new KeyboardEvent("click"), "");
}

async function followStatus() {
  element("gone", HTMLDialogElement).close();
  drawPanel();
  drawClasses();
  drawStrip();
  saveAll();
  if (isFetching) return;
  isFetching = true;
  await fetchNews().finally(() => {
    isFetching = false;
  });
}

async function fetchNews() {
  const hasSettled = before.is_busy && !status.is_busy;
  const isOtherwise = hasSettled || before.rounds !== status.rounds;
  const hasOtherLabels = String([before.states, before.classes]) !== String([status.states, status.classes]);
  before = status;
  if (mode !== "label") {
    if (isOtherwise || hasOtherLabels || (mode === "check" && status.is_busy)) await refreshGallery();
  } else if (!isDragging()) {
    if (isOtherwise) askAgain();
    await refreshShown();
  }
}

function drawKeys() {
  for (const [name, { keys, help }] of Object.entries(COMMANDS)) {
    const caps = keys.split(" ").map((key) => make("kbd", {}, key));
    element("keys").append(make("div", {}, make("dt", {}, help), make("dd", {}, ...caps)));
    for (const button of document.querySelectorAll(`[data-command=${name}]`)) {
      button.setAttribute("data-key", keys.split(" ")[0] ?? "");
    }
  }
}

/** Go back to the image of a page that was reloaded. A set that is all labelled opens with its doubts. */
async function start() {
  const image = Number.parseInt(location.hash.slice(1), 10);
  if (image >= 0 && image < status.states.length) return show(image);
  if (await showNext()) return;
  await show(0);
  await askAgain(); // which would end the review if it came later
  await setMode("check");
}

/**
 * @param {EventTarget} target
 * @param {string} type
 * @param {(detail: any) => unknown} listener
 */
function on(target, type, listener) {
  target.addEventListener(type, (event) => listener(/** @type {CustomEvent} */ (event).detail));
}

on(server, "status", followStatus);
on(server, "gone", showGone);
on(edits, "change", drawSaved);
on(edits, "conflict", (image) => edit({ image }));
on(classList, "choose", choose);
on(gallery, "open", edit);
addEventListener("keydown", pressKey);
addEventListener("click", click, { capture: true });
addEventListener("beforeunload", (event) => unsaved().length && event.preventDefault());
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  if (event.reason.status === GONE) refreshStatus();
  else notify(event.reason.message);
});

document.body.classList.toggle("classifier", !status.has_boxes);
drawKeys();
drawSaved();
poll();
await start();
