/** The way through the images: those that were shown or done, and then those that the server asks for. */

/** @import {Place} from "./api.js" */

import { loadPicture, pictureAddress, post } from "./api.js";
import { element, make } from "./dom.js";
import { SIDE, sheet, stage } from "./editor.js";
import { saveAll, sheetOf } from "./sheets.js";
import { imagesIn, refreshStatus, stateOf } from "./status.js";

/** The most pixels across or down of a thumbnail. */
export const THUMBNAIL_SIDE = 240;
const SHOWN_AROUND = 8;
const PRELOADED = 2;

const trail = imagesIn("done");
/** @type {number[]} */
let upcoming = [];
/** The request for those, which the next image may have to wait for. */
let asking = Promise.resolve();
/**
 * The last few pictures, by their addresses.
 * @type {Map<string, Promise<HTMLImageElement | Error>>}
 */
const pictures = new Map();
/** @type {Map<number, HTMLElement>} */
let thumbnails = new Map();
/**
 * The image that is being loaded. Keys wait for it, so that none acts on an image that is not seen.
 * @type {number | undefined}
 */
export let awaited;
/** The stamp of the image's file when its picture was loaded. */
let stamp = "";

/**
 * Put an image on the stage.
 * @param {number} image
 * @param {Place} [box] One of its boxes, to select.
 */
export async function show(image, box) {
  awaited = image;
  const [shown, picture] = await load(image).finally(() => {
    if (awaited === image) awaited = undefined;
  });
  if (awaited !== undefined) return;
  if (!trail.includes(image)) trail.push(image);
  upcoming = upcoming.filter((other) => other !== image);
  stamp = shown.view.stamp;
  stage(shown, picture, box);
  history.replaceState(null, "", `#${image}`);
  drawStrip();
  askAgain();
}

/**
 * Show the neighbour in the strip.
 * @param {1 | -1} step
 */
export async function showNeighbour(step) {
  const image = neighbour(step);
  if (image !== undefined) await show(image);
  return image !== undefined;
}

/** Show the image to label next: one that is asked for, or else one that was passed over. */
export async function showNext() {
  if (!upcoming.length) await askAgain().then(refreshStatus);
  const image = upcoming[0] ?? passed()[0];
  if (image !== undefined) await show(image);
  return image !== undefined;
}

/** Ask which images come next, and load the first of them, so that they appear at once. */
export function askAgain() {
  const ask = async () => {
    await saveAll();
    const asked = await post("upcoming", { image: sheet?.image, passed: passed() });
    upcoming = asked.filter((image) => !trail.includes(image));
    if (!sheet) return; // nothing is to compete with the first image
    for (const image of [...upcoming.slice(0, PRELOADED), neighbour(1)]) {
      if (image !== undefined) load(image);
    }
    drawStrip();
  };
  asking = asking.then(ask, ask);
  return asking;
}

/** Take what has changed elsewhere for the image that is shown, and the drafts of the next. */
export async function refreshShown() {
  await sheet?.refresh();
  if (sheet && sheet.view.stamp !== stamp && awaited === undefined) await show(sheet.image);
  if (upcoming[0] !== undefined) await (await sheetOf(upcoming[0])).refresh();
}

export function drawStrip() {
  if (!sheet) return;
  const all = [...trail, ...upcoming];
  const place = all.indexOf(sheet.image);
  const images = all.slice(Math.max(place - SHOWN_AROUND, 0), place + SHOWN_AROUND + 1);
  const isSame = String(images) === String([...thumbnails.keys()]);
  thumbnails = new Map(images.map((image) => [image, thumbnails.get(image) ?? thumbnail(image)]));
  if (!isSame) element("strip").replaceChildren(...thumbnails.values());
  for (const [image, button] of thumbnails) {
    const isCurrent = image === sheet.image;
    if (isCurrent && !(isSame && button.classList.contains("current")))
      button.scrollIntoView({ inline: "center" });
    button.classList.toggle("current", isCurrent);
    button.dataset.state = stateOf(image);
  }
}

/** The images that the user has left without labelling or skipping them. */
function passed() {
  return trail.filter((image) => image !== sheet?.image && ["left", "drafted"].includes(stateOf(image)));
}

/** @param {1 | -1} step */
function neighbour(step) {
  const all = [...trail, ...upcoming];
  return sheet && all[all.indexOf(sheet.image) + step];
}

/** @param {number} image */
async function load(image) {
  const loaded = await sheetOf(image);
  const address = pictureAddress(image, SIDE, { stamp: loaded.view.stamp });
  const picture = pictures.get(address) ?? loadPicture(address).catch((error) => error);
  pictures.delete(address);
  pictures.set(address, picture);
  for (const old of [...pictures.keys()].slice(0, -SHOWN_AROUND)) pictures.delete(old);
  return /** @type {const} */ ([loaded, await picture]);
}

/** @param {number} image */
function thumbnail(image) {
  const picture = make("img", { src: pictureAddress(image, THUMBNAIL_SIDE), alt: "", fetchPriority: "low" });
  const properties = { className: "card", ariaLabel: `Image ${image + 1}`, onclick: () => show(image) };
  return make("button", properties, picture);
}
