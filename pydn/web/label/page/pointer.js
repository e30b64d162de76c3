/** The mouse, a pen and fingers on the stage. */

/** @import {Place} from "./api.js" */
/** @import {Point} from "./viewport.js" */
/** @typedef {{start: Point, reshape: (to: Point) => Place, isNew: boolean, place?: Place}} Drag */

import { between, moved, resized } from "./boxes.js";
import { currentClass } from "./classes.js";
import { element } from "./dom.js";
import { add, change, draw, select, selected, sheet, unreadable } from "./editor.js";
import { status } from "./status.js";
import { inPicture, panBy, size, zoomBy } from "./viewport.js";

const SLOP = 4; // pixels that a click may move, and that a new box must have
const WHEEL = 0.002; // the zoom for each pixel that it scrolls

const stage = element("stage");

/**
 * Where each pointer that is down was last.
 * @type {Map<number, Point>}
 */
const pointers = new Map();
/** @type {Drag | undefined} */
let drag;

export function isDragging() {
  return pointers.size > 0;
}

export function cancelDrag() {
  drag = undefined;
  draw();
}

/** @param {PointerEvent} event */
function press(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.id === "problem") return;
  pointers.set(event.pointerId, { x: event.x, y: event.y });
  stage.setPointerCapture(event.pointerId);
  if (pointers.size > 1 || event.button !== 0 || !status.has_boxes || unreadable) return cancelDrag();

  const mark = event.shiftKey ? null : target.closest(".box");
  const box = mark instanceof HTMLElement ? sheet?.boxes[Number(mark.dataset.place)] : undefined;
  const edges = target === mark ? "" : target.className;
  const from = inPicture(event);

  /** @param {Point} to */
  function reshape(to) {
    const by = { x: to.x - from.x, y: to.y - from.y };
    if (!box) return between(from, to);
    return edges ? resized(box, edges, by) : moved(box, by);
  }

  drag = { start: { x: event.x, y: event.y }, reshape, isNew: !box };
  select(box);
}

/** @param {PointerEvent} event */
function move(event) {
  const { left, top } = stage.getBoundingClientRect();
  element("crosshair").style.translate = `${event.x - left}px ${event.y - top}px`;
  const last = pointers.get(event.pointerId);
  if (!last) return;
  pointers.set(event.pointerId, { x: event.x, y: event.y });
  if (!drag) {
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other) zoomBy(distance(event, other) / distance(last, other), other);
    panBy((event.x - last.x) / pointers.size, (event.y - last.y) / pointers.size);
  } else if (drag.place || distance(event, drag.start) > SLOP) {
    drag.place = drag.reshape(inPicture(event));
    draw({ ...drag.place, name: selected?.name ?? currentClass(), is_draft: false });
  }
}

/** @param {PointerEvent} event */
function release(event) {
  pointers.delete(event.pointerId);
  const { place, isNew } = drag ?? {};
  drag = undefined;
  if (!place) return;
  const isLargeEnough = Math.min(place.width * size.width, place.height * size.height) >= SLOP;
  if (event.type === "pointercancel" || (isNew && !isLargeEnough)) draw();
  else if (isNew) add(place);
  else change(place);
}

/** @param {WheelEvent} event */
function scroll(event) {
  event.preventDefault();
  // A pinch on a touchpad comes as small steps with Ctrl.
  zoomBy(Math.exp(-event.deltaY * WHEEL * (event.ctrlKey ? 5 : 1)), event);
}

/**
 * @param {Point} one
 * @param {Point} other
 */
function distance(one, other) {
  return Math.hypot(one.x - other.x, one.y - other.y) || 1;
}

stage.addEventListener("pointerdown", press);
stage.addEventListener("pointermove", move);
stage.addEventListener("pointerup", release);
stage.addEventListener("pointercancel", release);
stage.addEventListener("wheel", scroll, { passive: false });
stage.addEventListener("contextmenu", (event) => event.preventDefault());
