/** The geometry of editing a box. No box ever leaves its image. */

/** @import {Place} from "./api.js" */
/** @import {Point} from "./viewport.js" */

import { clamp } from "./dom.js";

const SMALLEST = 1e-4;

/**
 * The box with these opposite corners.
 * @param {Point} one
 * @param {Point} other
 * @returns {Place}
 */
export function between(one, other) {
  const [x, width] = span(one.x, other.x);
  const [y, height] = span(one.y, other.y);
  return { x, y, width, height };
}

/**
 * @param {Place} place
 * @param {Point} by
 * @returns {Place}
 */
export function moved({ x, y, width, height }, by) {
  return {
    x: clamp(x + by.x, width / 2, 1 - width / 2),
    y: clamp(y + by.y, height / 2, 1 - height / 2),
    width,
    height,
  };
}

/**
 * @param {Place} place
 * @param {string} edges Those that move, by the compass: "n", or "se".
 * @param {Point} by
 */
export function resized({ x, y, width, height }, edges, by) {
  const shift = (/** @type {string} */ edge, /** @type {number} */ step) => (edges.includes(edge) ? step : 0);
  return between(
    { x: x - width / 2 + shift("w", by.x), y: y - height / 2 + shift("n", by.y) },
    { x: x + width / 2 + shift("e", by.x), y: y + height / 2 + shift("s", by.y) },
  );
}

/**
 * A box so many times as large, around the same object.
 * @param {Place} place
 * @param {number} factor
 */
export function widened({ x, y, width, height }, factor) {
  const larger = { x, y, width: Math.min(width * factor, 1), height: Math.min(height * factor, 1) };
  return moved(larger, { x: 0, y: 0 });
}

/**
 * A box in fractions of another.
 * @param {Place} place
 * @param {Place} outer
 * @returns {Place}
 */
export function inside(place, outer) {
  return {
    x: 0.5 + (place.x - outer.x) / outer.width,
    y: 0.5 + (place.y - outer.y) / outer.height,
    width: place.width / outer.width,
    height: place.height / outer.height,
  };
}

/**
 * Whether two boxes are in one place, but for a label file's rounding.
 * @param {Place} one
 * @param {Place} other
 */
export function coincide(one, other) {
  return (
    Math.hypot(one.x - other.x, one.y - other.y, one.width - other.width, one.height - other.height) <
    SMALLEST
  );
}

/**
 * @param {number} one
 * @param {number} other
 * @returns {[centre: number, length: number]}
 */
function span(one, other) {
  const low = clamp(Math.min(one, other), 0, 1 - SMALLEST);
  const high = clamp(Math.max(one, other), low + SMALLEST, 1);
  return [(low + high) / 2, high - low];
}
