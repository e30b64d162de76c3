/** What the server last said of the whole session. It is asked twice a second. */

import { GONE, get, Refusal } from "./api.js";
import { notify } from "./dom.js";

const POLL_MILLISECONDS = 500;
const GOLDEN_ANGLE = 222.5;

/** @type {Record<string, string>} */
const STATES = { D: "done", d: "drafted", s: "skipped", ".": "left" };

/** It tells of `status` after each answer, and of `gone` when there is none. */
export const server = new EventTarget();

export let status = await get("status");

export async function refreshStatus() {
  try {
    status = await get("status");
    server.dispatchEvent(new Event("status"));
  } catch (error) {
    if (error instanceof Refusal && error.status !== GONE) notify(error.message);
    else server.dispatchEvent(new Event("gone"));
  }
}

export async function poll() {
  await refreshStatus();
  setTimeout(poll, POLL_MILLISECONDS);
}

/** @param {number} image */
export function stateOf(image) {
  return STATES[status.states.charAt(image)] ?? "left";
}

/**
 * The images in a state, or all of them, in the order of their files.
 * @param {string} [state]
 */
export function imagesIn(state) {
  const all = Array.from(status.states, (_, image) => image);
  return state ? all.filter((image) => stateOf(image) === state) : all;
}

export function classNames() {
  return status.classes.map(([name]) => name);
}

/**
 * Hues step by the golden angle, as in pydn's pictures, so that neighbours look far apart.
 * @param {string} name
 */
export function colourOf(name) {
  return `hsl(${209 + GOLDEN_ANGLE * classNames().indexOf(name)} 90% 62%)`;
}
