/** The image on the stage, with its boxes, and what can be done to them. */

/** @import {Box, Place} from "./api.js" */
/** @import {Sheet} from "./sheets.js" */

import { loadPicture, pictureAddress } from "./api.js";
import { coincide, moved, resized } from "./boxes.js";
import { chosenClass } from "./classes.js";
import { counted, element, layOver, make, write } from "./dom.js";
import { edits } from "./sheets.js";
import { classNames, colourOf, status } from "./status.js";
import { fit, lookAt, middle, size, viewport } from "./viewport.js";

/** The most pixels across or down of a picture, until it is zoomed past them. */
export const SIDE = 2000;
const FULL_SIDE = 16000;
const EDGES = ["n", "e", "s", "w", "nw", "ne", "se", "sw"];

/** @type {Sheet | undefined} */
export let sheet;
/** @type {Box | undefined} */
export let selected;
/** Why the image cannot be shown, if it cannot. */
export let unreadable = "";
/** The picture that will stand in for one that is zoomed past its pixels. */
let sharper = "";

/**
 * @param {Sheet} shown
 * @param {HTMLImageElement | Error} picture
 * @param {Place} [sought] A box to select.
 */
export function stage(shown, picture, sought) {
  sheet = shown;
  selected = sought && shown.boxes.find((box) => coincide(box, sought));
  unreadable = picture instanceof Error ? picture.message : "";
  sharper = "";
  element("frame").hidden = picture instanceof Error;
  if (!(picture instanceof Error)) {
    showPicture(picture);
    fit(picture.naturalWidth / picture.naturalHeight);
    const isReduced = Math.max(picture.naturalWidth, picture.naturalHeight) >= SIDE;
    if (isReduced) sharper = pictureAddress(shown.image, FULL_SIDE, { stamp: shown.view.stamp });
  }
  draw();
}

/** @param {Box} [box] */
export function select(box) {
  selected = box;
  draw();
}

/**
 * Select the next box from the top down, or with -1 the one before.
 * @param {number} step
 */
export function selectNext(step) {
  const boxes = sheet?.boxes.toSorted((one, other) => one.y - other.y) ?? [];
  const place = selected ? boxes.indexOf(selected) + step : Math.min(step, 0);
  select(boxes.at(place % boxes.length));
  if (selected) lookAt(selected);
}

/**
 * Add a box of the chosen class. If there is no class yet, the user is asked for one.
 * @param {Place} place
 */
export async function add(place = middle()) {
  const name = await chosenClass();
  if (!(name && sheet)) return draw();
  selected = { ...place, name, is_draft: false };
  sheet.edit([...sheet.boxes, selected]);
}

/**
 * Change the selected box, which is then no draft.
 * @param {Partial<Box>} changes
 * @param {boolean} continues Whether this is part of the last edit, to be undone with it.
 */
export function change(changes, continues = false) {
  if (!(sheet && selected)) return;
  const place = sheet.boxes.indexOf(selected);
  selected = { ...selected, ...changes, is_draft: false };
  sheet.edit(sheet.boxes.with(place, selected), { continues });
}

/**
 * Move the selected box by so many pixels of the screen, or only its lower right corner.
 * @param {{x: number, y: number}} pixels
 * @param {{resizes: boolean, continues: boolean}} how
 */
export function nudge(pixels, { resizes, continues }) {
  const by = { x: pixels.x / size.width, y: pixels.y / size.height };
  if (selected) change(resizes ? resized(selected, "se", by) : moved(selected, by), continues);
}

export function remove() {
  if (selected) sheet?.edit(sheet.boxes.filter((box) => box !== selected));
}

export function removeDrafts() {
  if (sheet?.boxes.some((box) => box.is_draft)) sheet.edit(sheet.boxes.filter((box) => !box.is_draft));
}

/**
 * Draw the boxes. During a drag, `preview` stands in for the selected box, or is a new one.
 * @param {Box} [preview]
 */
export function draw(preview) {
  if (!sheet) return;
  if (selected && !sheet.boxes.includes(selected)) selected = undefined;
  const marks = sheet.boxes.map((box, place) => mark(box === selected ? (preview ?? box) : box, place));
  if (preview && !selected) marks.push(mark(preview, -1));
  element("boxes").replaceChildren(...marks);
  element("stage").dataset.image = String(sheet.image);

  const drafts = sheet.boxes.filter((box) => box.is_draft).length;
  write("file", sheet.view.file);
  write("hint", hint(sheet, drafts));
  write("problem", unreadable || sheet.view.problem);
  write("accept", drafts ? "Accept" : "Next");
}

/**
 * @param {Box} box
 * @param {number} place Among the sheet's boxes.
 */
function mark(box, place) {
  const handles = status.has_boxes ? EDGES.map((edges) => make("i", { className: edges })) : [];
  const made = layOver(make("div", { className: "box" }, make("b", {}, box.name), ...handles), box);
  const isSelected = selected !== undefined && sheet?.boxes[place] === selected;
  made.classList.toggle("draft", box.is_draft);
  made.classList.toggle("selected", isSelected);
  made.classList.toggle("high", (box.y - box.height / 2) * size.height < 16);
  made.dataset.place = String(place);
  made.style.setProperty("--colour", colourOf(box.name));
  // The smaller of two boxes lies on top, so that each can be reached.
  made.style.zIndex = String(Math.round(1000 * (1 - Math.sqrt(box.width * box.height))));
  return made;
}

/**
 * @param {Sheet} shown
 * @param {number} drafts
 */
function hint({ labels, view }, drafts) {
  if (unreadable) return "It can only be skipped.";
  if (!status.has_boxes && !labels.isDone) {
    return drafts ? "Accept the draft, or choose another class." : "Choose its class.";
  }
  if (drafts) return `${counted(drafts, "draft")}: correct what is wrong, then accept.`;
  if (labels.isDone)
    return labels.boxes.length ? counted(labels.boxes.length, "label") : "It has no objects.";
  if (view.state === "skipped") return "You have skipped it.";
  return classNames().length ? "Drag a box around each object." : "Drag a box around an object, and name it.";
}

/** @param {HTMLImageElement} picture */
function showPicture(picture) {
  element("photo").replaceWith(Object.assign(picture, { id: "photo", draggable: false }));
}

async function sharpen() {
  const [address, shown] = [sharper, sheet];
  const isZoomedPast = size.width > element("photo", HTMLImageElement).naturalWidth;
  if (!(address && isZoomedPast)) return;
  sharper = "";
  const picture = await loadPicture(address);
  if (sheet === shown) showPicture(picture);
}

edits.addEventListener("change", () => draw());
viewport.addEventListener("move", sharpen);
