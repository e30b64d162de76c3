/** The server's requests, and what they answer. */

/**
 * @typedef {object} Box A centre and a size, in fractions of the image.
 * @property {string} name
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {boolean} is_draft
 */

/**
 * @typedef {object} View An image, as it is to be edited.
 * @property {string} file
 * @property {string} stamp Changes with the image's file.
 * @property {string} state
 * @property {Box[]} boxes
 * @property {number} version Changes with its labels, and must be named by an edit.
 * @property {string} problem
 */

/**
 * @typedef {object} Status
 * @property {string} name
 * @property {string} project As it is typed in a command.
 * @property {boolean} has_boxes
 * @property {string} states A letter for each image.
 * @property {[name: string, labels: number][]} classes
 * @property {string[]} known_names
 * @property {number | null} first_round
 * @property {number} rounds
 * @property {boolean} is_trained
 * @property {boolean} is_training
 * @property {boolean} is_busy
 * @property {boolean} is_behind
 * @property {[score: number, images: number, classes: number][]} grades
 * @property {string} problem
 */

/** @typedef {{image: number, box: Box, score: number, label: Box | null}} Doubt */
/** @typedef {Omit<Box, "name" | "is_draft">} Place */

/** @typedef {{status: Status, view: View, labels: [number, Box][], doubts: Doubt[]}} Readings */
/** @typedef {{upcoming: number[], save: View} & Record<"skip" | "dismiss" | "add" | "rename" | "train", null>} Deeds */

/** The status of an edit to labels that have changed since. */
export const CHANGED = 409;

/** The status of a request that has had no answer. */
export const GONE = 0;

/** Why a request has failed. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
  }
}

/**
 * @template {keyof Readings} Name
 * @param {Name} name
 * @param {object} query
 * @returns {Promise<Readings[Name]>}
 */
export async function get(name, query = {}) {
  return answer(address(name, query));
}

/**
 * @template {keyof Deeds} Name
 * @param {Name} name
 * @param {object} body
 * @returns {Promise<Deeds[Name]>}
 */
export async function post(name, body = {}) {
  return answer(`api/${name}`, { method: "POST", body: JSON.stringify(body) });
}

/**
 * The address of an image with at most `side` pixels across or down.
 * @param {number} image
 * @param {number} side
 * @param {Place | {stamp: string} | {}} more A part of the image, or what tells it from an earlier file.
 */
export function pictureAddress(image, side, more = {}) {
  return address("picture", { image, side, ...more });
}

/**
 * Load and decode a picture. If that fails, the error is the server's explanation.
 * @param {string} source
 */
export async function loadPicture(source) {
  const picture = Object.assign(new Image(), { src: source, alt: "" });
  await picture.decode().catch(() => answer(source));
  return picture;
}

/**
 * @param {string} name
 * @param {object} query
 */
function address(name, query) {
  return `api/${name}?${new URLSearchParams(Object.entries(query))}`;
}

/**
 * @param {string} url
 * @param {RequestInit} [request]
 */
async function answer(url, request) {
  const gone = () => Promise.reject(new Refusal("The server does not answer.", GONE));
  const response = await fetch(url, request).catch(gone);
  const body = await response.json().catch(gone); // another program may have the port now
  if (!response.ok) throw new Refusal(body.error, response.status);
  return body;
}
