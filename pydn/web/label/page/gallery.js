/** Many pictures at once: all images, all labels of a class, or the labels to check. */

/** @import {Box, Doubt} from "./api.js" */
/** @typedef {"images" | "crops" | "check"} Kind */
/** @typedef {{image: number, label?: Box | null, doubt?: Doubt}} Item An image, or a label or a doubt in it. */

import { get, pictureAddress, post } from "./api.js";
import { coincide, inside, widened } from "./boxes.js";
import { currentClass } from "./classes.js";
import { clamp, counted, element, layOver, make, notify, write } from "./dom.js";
import { saveAll, sheetOf } from "./sheets.js";
import { imagesIn, stateOf, status } from "./status.js";
import { THUMBNAIL_SIDE } from "./strip.js";

const PAGE = 120; // cards that are added at a time

const cards = element("cards");
const filter = element("filter", HTMLSelectElement);

/** It tells of `open`, with an item, when one is to be edited. */
export const gallery = new EventTarget();

/** @type {Kind} */
let kind = "images";
/** @type {Item[]} */
let items = [];
/**
 * The cards that are shown, by their items as JSON.
 * @type {Map<string, HTMLElement>}
 */
let made = new Map();
let limit = PAGE;
let cursor = 0;
let requests = 0;

/** @param {Kind} newKind */
export async function openGallery(newKind) {
  kind = newKind;
  items = [];
  limit = PAGE;
  cursor = 0;
  draw();
  await refreshGallery();
}

/** Fetch the items again. The cursor stays on its item, or else in its place. */
export async function refreshGallery() {
  const request = ++requests;
  await saveAll();
  const fetched = await fetchItems();
  if (request !== requests) return;
  const place = fetched.map((item) => JSON.stringify(item)).indexOf(JSON.stringify(items[cursor]));
  items = fetched;
  cursor = clamp(place < 0 ? cursor : place, 0, Math.max(items.length - 1, 0));
  draw();
}

/** @param {{x: number, y: number}} by Columns and rows. */
export function moveCursor({ x, y }) {
  const columns = getComputedStyle(cards).gridTemplateColumns.split(" ").length;
  cursor = clamp(cursor + x + y * columns, 0, Math.max(items.length - 1, 0));
  limit = Math.max(limit, cursor + 1);
  draw();
  cards.children[cursor]?.scrollIntoView({ block: "nearest" });
}

export function openItem(item = items[cursor]) {
  if (item) gallery.dispatchEvent(new CustomEvent("open", { detail: item }));
}

/**
 * Give the label under the cursor another class or, without a name, delete it.
 * @param {string} [name]
 */
export async function relabel(name) {
  const item = items[cursor];
  if (item?.label) await replace(item, name ? [{ ...item.label, name }] : []);
}

/** The model is right: its box is added, or the label gets its class. */
export async function acceptDoubt(item = items[cursor]) {
  if (item?.doubt) await replace(item, [{ ...(item.label ?? item.doubt.box), name: item.doubt.box.name }]);
}

export async function dismissDoubt(item = items[cursor]) {
  if (!item?.doubt) return;
  await post("dismiss", { image: item.image, box: item.doubt.box });
  await refreshGallery();
}

/**
 * Put these boxes in the place of an item's label, if it has one.
 * @param {Item} item
 * @param {Box[]} boxes
 */
async function replace({ image, label }, boxes) {
  const sheet = await sheetOf(image);
  await sheet.refresh();
  const old = label && sheet.boxes.find((box) => box.name === label.name && coincide(box, label));
  const kept = sheet.boxes.filter((box) => box !== old);
  const isThere = boxes.some((box) => kept.some((other) => other.name === box.name && coincide(other, box)));
  if ((label && !old) || isThere) notify("That label has changed meanwhile.");
  else sheet.edit([...kept, ...boxes], { isEmpty: status.has_boxes });
  await refreshGallery();
}

/** @returns {Promise<Item[]>} */
async function fetchItems() {
  if (kind === "images") return imagesIn(filter.value).map((image) => ({ image }));
  if (kind === "check") return (await get("doubts")).map((doubt) => ({ ...doubt, doubt }));
  return (await get("labels", { name: currentClass() })).map(([image, label]) => ({ image, label }));
}

function draw() {
  const shown = items.slice(0, limit);
  const keys = shown.map((item) => JSON.stringify(item));
  if (String(keys) !== String([...made.keys()])) {
    made = new Map(shown.map((item, place) => [`${keys[place]}`, made.get(`${keys[place]}`) ?? card(item)]));
    cards.replaceChildren(...made.values());
  }
  for (const [place, item] of shown.entries()) {
    const one = made.get(`${keys[place]}`);
    one?.classList.toggle("current", place === cursor);
    if (one && kind === "images") one.dataset.state = stateOf(item.image);
  }
  const [title, explanation] = heading();
  write("title", title);
  write("explanation", explanation);
}

/** @returns {[string, string]} */
function heading() {
  if (kind === "images") return [counted(items.length, "image"), "Click one to label it."];
  if (kind === "crops") {
    const explanation = "Click one that does not belong, or go to it and press its class's key, or Delete.";
    return [`${counted(items.length, "label")} of ${currentClass() || "no class"}`, explanation];
  }
  const title = `${counted(items.length, "label")} to check`;
  if (status.is_busy) return [title, "The model is still looking."];
  if (!status.is_trained && !items.length) return [title, "They are found once a model has been trained."];
  return [title, "The model is sure of the dashed box, but it has no label, or one of another class."];
}

/** @param {Item} item */
function card(item) {
  const { image, label, doubt } = item;
  const subject = doubt?.box ?? label;
  const part = subject && widened(subject, doubt ? 2.2 : 1.3);
  const picture = make("img", {
    src: pictureAddress(image, THUMBNAIL_SIDE, part ?? {}),
    alt: "",
    loading: "lazy",
  });
  const photo = make("span", { className: "photo" }, picture);
  picture.onload = () =>
    photo.style.setProperty("--ratio", String(picture.naturalWidth / picture.naturalHeight));
  if (part && status.has_boxes) {
    if (label) photo.append(layOver(make("span", { className: "mark" }), inside(label, part)));
    if (doubt) photo.append(layOver(make("span", { className: "mark draft" }), inside(doubt.box, part)));
  }
  const opener = make("button", { ariaLabel: `Image ${image + 1}`, onclick: () => openItem(item) }, photo);
  return make("figure", { className: "card" }, opener, ...(doubt ? [verdict(item, doubt)] : []));
}

/**
 * @param {Item} item
 * @param {Doubt} doubt
 */
function verdict(item, { box, score, label }) {
  const labelled = label ? `labelled ${label.name}` : "no label";
  return make(
    "figcaption",
    {},
    make("p", {}, `${box.name} ${Math.round(100 * score)}%, but ${labelled}`),
    make("button", { onclick: () => acceptDoubt(item) }, "Accept", make("kbd", {}, "Y")),
    make("button", { onclick: () => dismissDoubt(item) }, "Dismiss", make("kbd", {}, "N")),
  );
}

filter.addEventListener("change", () => {
  filter.blur();
  openGallery("images");
});
cards.addEventListener("scroll", () => {
  const isNearEnd = cards.scrollTop + 2 * cards.clientHeight > cards.scrollHeight;
  if (!isNearEnd || limit >= items.length) return;
  limit += PAGE;
  draw();
});
