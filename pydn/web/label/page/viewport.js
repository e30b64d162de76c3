/** Where the picture lies on the stage: fitting, zooming and panning. */

/** @typedef {{x: number, y: number}} Point */

import { clamp, element } from "./dom.js";

const MARGIN = 14; // pixels around a fitted picture, so that a drag can start past its edge
const MOST_ZOOM = 40;

const stage = element("stage");
const frame = element("frame");

/** It tells of `move` whenever the picture has. */
export const viewport = new EventTarget();

let ratio = 1;
let zoom = 1;
/** The point of the picture that is in the middle of the stage, in fractions of the picture. */
let centre = { x: 0.5, y: 0.5 };

/** The picture's size on the screen, in pixels. */
export let size = { width: 1, height: 1 };

/** Show all of a picture, whose width is so many times its height. */
export function fit(newRatio = ratio) {
  ratio = newRatio;
  zoom = 1;
  place();
}

/**
 * Zoom about a point on the screen, or else the middle.
 * @param {number} factor
 * @param {Point} [around]
 */
export function zoomBy(factor, around) {
  const fixed = around ? inPicture(around) : centre;
  const before = zoom;
  zoom = clamp(zoom * factor, 1, MOST_ZOOM);
  centre = {
    x: fixed.x + ((centre.x - fixed.x) * before) / zoom,
    y: fixed.y + ((centre.y - fixed.y) * before) / zoom,
  };
  place();
}

/**
 * Move the picture by so many pixels.
 * @param {number} right
 * @param {number} down
 */
export function panBy(right, down) {
  centre = { x: centre.x - right / size.width, y: centre.y - down / size.height };
  place();
}

/**
 * Bring a point of the picture to the middle, as far as its edges allow.
 * @param {Point} point
 */
export function lookAt({ x, y }) {
  centre = { x, y };
  place();
}

/** A square in the middle of what is shown. */
export function middle() {
  const side = Math.min(size.width, size.height) / zoom / 6;
  return { ...centre, width: side / size.width, height: side / size.height };
}

/**
 * A point on the screen, in fractions of the picture.
 * @param {Point} point
 */
export function inPicture({ x, y }) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return { x: (x - left) / width, y: (y - top) / height };
}

function place() {
  const room = { width: stage.clientWidth - 2 * MARGIN, height: stage.clientHeight - 2 * MARGIN };
  if (room.width <= 0) return; // the stage is hidden
  const width = zoom * Math.min(room.width, room.height * ratio);
  size = { width, height: width / ratio };
  centre = { x: within(centre.x, room.width / size.width), y: within(centre.y, room.height / size.height) };
  frame.style.width = `${size.width}px`;
  frame.style.height = `${size.height}px`;
  frame.style.left = `${stage.clientWidth / 2 - centre.x * size.width}px`;
  frame.style.top = `${stage.clientHeight / 2 - centre.y * size.height}px`;
  viewport.dispatchEvent(new Event("move"));
}

/**
 * The nearest centre at which the picture fills the stage, if it can.
 * @param {number} position
 * @param {number} shown The share of the picture that the stage has room for.
 */
function within(position, shown) {
  const half = Math.min(shown, 1) / 2;
  return clamp(position, half, 1 - half);
}

new ResizeObserver(place).observe(stage);
