/** All that a key or a button can do. The help is made from this table. */

/** @import {Item, Kind} from "./gallery.js" */
/** @import {Sheet} from "./sheets.js" */

/**
 * @typedef {object} Command
 * @property {string} keys As the help shows them. "1…0" and "Arrows" stand for all of those.
 * @property {string} help
 * @property {(event: KeyboardEvent, keyName: string) => unknown} run
 * @property {() => boolean} [when]
 */

import { post } from "./api.js";
import { askForClass, currentClass, renameClass, setCurrentClass } from "./classes.js";
import { element, notify } from "./dom.js";
import * as editor from "./editor.js";
import * as gallery from "./gallery.js";
import { finish } from "./panel.js";
import { cancelDrag } from "./pointer.js";
import { redo, undo } from "./sheets.js";
import { classNames, refreshStatus, status } from "./status.js";
import { askAgain, show, showNeighbour, showNext } from "./strip.js";
import { fit, panBy, zoomBy } from "./viewport.js";

const WHOLE_IMAGE = { x: 0.5, y: 0.5, width: 1, height: 1 };
const GLANCE_MILLISECONDS = 400; // drafts that are newer than this cannot have been checked
const NO_BOXES = "This image has no box. Draw some, or choose No objects or Skip.";
const NO_CLASS = "Choose this image's class, or skip it.";

/** @type {Kind | "label"} */
export let mode = "label";

const editing = () => mode === "label";
const boxing = () => editing() && status.has_boxes && !editor.unreadable;
const holding = () => boxing() && editor.selected !== undefined;
const checking = () => mode === "check";

/**
 * Of two commands with one key, the first that applies is run.
 * @type {Record<string, Command>}
 */
export const COMMANDS = {
  accept: { keys: "Enter Space", help: "Accept the drafts, and go on", run: accept, when: editing },
  empty: { keys: "E", help: "It has no objects", run: markEmpty, when: boxing },
  skip: { keys: "S", help: "Skip it", run: skip, when: editing },
  back: { keys: "A", help: "The image before", run: () => showNeighbour(-1), when: editing },
  forth: { keys: "D", help: "The image after", run: () => showNeighbour(1), when: editing },
  choose: { keys: "1…0 Shift+1…0", help: "Choose a class, for the selected box too", run: chooseByDigit },
  name: { keys: "C", help: "Choose or add a class by name", run: chooseByName },
  rename: { keys: "F2", help: "Rename the class", run: () => renameClass() },
  add: { keys: "B", help: "Add a box", run: () => editor.add(), when: boxing },
  select: { keys: "Tab Shift+Tab", help: "Select a box", run: selectNext, when: boxing },
  move: { keys: "Arrows", help: "Move it, or else go to another image", run: arrow },
  leap: { keys: "Ctrl+Arrows", help: "Move it further", run: arrow, when: holding },
  resize: { keys: "Shift+Arrows Ctrl+Shift+Arrows", help: "Resize it", run: arrow, when: holding },
  remove: {
    keys: "Delete Backspace",
    help: "Delete it",
    run: () => (editing() ? editor.remove() : gallery.relabel()),
  },
  reject: { keys: "X", help: "Delete all drafts", run: editor.removeDrafts, when: boxing },
  escape: { keys: "Escape", help: "Select nothing", run: leave },
  undo: { keys: "Ctrl+Z", help: "Undo", run: () => follow(undo()) },
  redo: { keys: "Ctrl+Y Ctrl+Shift+Z", help: "Redo", run: () => follow(redo()) },
  closer: { keys: "+ =", help: "Zoom in", run: () => zoomBy(1.5), when: editing },
  further: { keys: "-", help: "Zoom out", run: () => zoomBy(1 / 1.5), when: editing },
  fit: { keys: "F", help: "Show all of the image", run: () => fit(), when: editing },
  pan: { keys: "I J K L", help: "Pan", run: pan, when: editing },
  hide: {
    keys: "H",
    help: "Hide or show the names",
    run: () => element("boxes").classList.toggle("nameless"),
  },
  label: { keys: "W", help: "Label", run: () => setMode("label") },
  images: { keys: "G", help: "See all images", run: () => setMode("images") },
  crops: { keys: "V", help: "See all labels of a class", run: () => setMode("crops") },
  turn: { keys: "A D", help: "There, see another class", run: turnClass, when: () => mode === "crops" },
  check: { keys: "R", help: "See the labels to check", run: () => setMode("check") },
  agree: {
    keys: "Y",
    help: "There, accept the model's box",
    run: () => gallery.acceptDoubt(),
    when: checking,
  },
  dismiss: { keys: "N", help: "Or dismiss it", run: () => gallery.dismissDoubt(), when: checking },
  open: { keys: "Enter", help: "Open the picture under the cursor", run: () => gallery.openItem() },
  train: { keys: "T", help: "Train another round", run: () => post("train").then(refreshStatus) },
  finish: { keys: "Q", help: "Finish", run: finish },
  help: { keys: "?", help: "Show these keys", run: () => element("help", HTMLDialogElement).showModal() },
};

/** @param {Kind | "label"} newMode */
export async function setMode(newMode) {
  mode = newMode;
  document.body.dataset.mode = mode;
  await (mode === "label" ? askAgain() : gallery.openGallery(mode));
}

/** @param {Item} item */
export async function edit({ image, label }) {
  await show(image, label ?? undefined);
  await setMode("label");
}

/**
 * Make a class the current one. It goes to the selected box, or to a classifier's image.
 * @param {string} name
 */
export async function choose(name) {
  setCurrentClass(name);
  if (mode === "crops") await gallery.openGallery(mode);
  else if (editing() && status.has_boxes) editor.change({ name });
  else if (editing() && !editor.unreadable) {
    editor.sheet?.edit([{ ...WHOLE_IMAGE, name, is_draft: false }]);
    await goOn();
  }
}

async function accept() {
  const { sheet } = editor;
  if (!sheet || editor.unreadable) return skip();
  if (!sheet.labels.isDone) {
    if (!sheet.boxes.length) return notify(status.has_boxes ? NO_BOXES : NO_CLASS);
    if (performance.now() < sheet.draftedAt + GLANCE_MILLISECONDS) return;
    sheet.edit(sheet.boxes.map((box) => ({ ...box, is_draft: false })));
  }
  await goOn();
}

async function markEmpty() {
  if (editor.sheet?.boxes.some((box) => !box.is_draft)) return notify("Delete its boxes first.");
  editor.sheet?.edit([], { isEmpty: true });
  await goOn();
}

async function skip() {
  await Promise.all([post("skip", { image: editor.sheet?.image }), goOn()]);
}

/** Go to what is left to label, or else along the strip. */
async function goOn() {
  if (!((await showNext()) || (await showNeighbour(1)))) await finish();
}

/** @param {KeyboardEvent} event */
async function chooseByDigit({ code, shiftKey }) {
  const name = classNames()[((Number(code.at(-1)) + 9) % 10) + (shiftKey ? 10 : 0)];
  if (name) await (editing() ? choose(name) : gallery.relabel(name));
}

/**
 * Adding a class from its button changes no label.
 * @type {Command["run"]}
 */
async function chooseByName(_, keyName) {
  const isByKey = keyName !== "";
  const name = await askForClass(isByKey ? "Which class?" : "Add a class");
  if (!name) return;
  if (!isByKey) setCurrentClass(name);
  else await (editing() ? choose(name) : gallery.relabel(name));
}

/** @type {Command["run"]} */
function turnClass(_, keyName) {
  const names = classNames();
  const name = names.at((names.indexOf(currentClass()) + (keyName === "A" ? -1 : 1)) % names.length);
  return name && choose(name);
}

/** @param {KeyboardEvent} event */
function selectNext({ shiftKey }) {
  editor.selectNext(shiftKey ? -1 : 1);
}

/** @param {KeyboardEvent} event */
function arrow({ key, shiftKey, ctrlKey, metaKey, repeat }) {
  const { x, y } = direction(key, ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"]);
  const pixels = ctrlKey || metaKey ? 20 : 2;
  if (holding()) editor.nudge({ x: pixels * x, y: pixels * y }, { resizes: shiftKey, continues: repeat });
  else if (!editing()) gallery.moveCursor({ x, y });
  else if (x) showNeighbour(x > 0 ? 1 : -1);
}

/**
 * @param {KeyboardEvent} _
 * @param {string} keyName
 */
function pan(_, keyName) {
  const { x, y } = direction(keyName, ["J", "L", "I", "K"]);
  panBy(-80 * x, -80 * y);
}

/**
 * @param {string} key
 * @param {[string, string, string, string]} keys Those for left, right, up and down.
 */
function direction(key, [left, right, up, down]) {
  return { x: Number(key === right) - Number(key === left), y: Number(key === down) - Number(key === up) };
}

function leave() {
  cancelDrag();
  return editing() ? editor.select() : setMode("label");
}

/**
 * Show what an undo has changed.
 * @param {Sheet} [sheet]
 */
async function follow(sheet) {
  if (!editing()) await gallery.refreshGallery();
  else if (sheet && sheet !== editor.sheet) await show(sheet.image);
}
