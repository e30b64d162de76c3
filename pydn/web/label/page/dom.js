/** Making the page's elements. Whatever a user has named only ever becomes text. */

/** @import {Place} from "./api.js" */

const NOTICE_MILLISECONDS = 7000;

let noticeTimer = 0;

/**
 * The page's element with this id.
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 * @param {new () => Kind} [kind]
 * @returns {Kind}
 */
export function element(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof (kind ?? HTMLElement))) throw new TypeError(`the page has no such #${id}`);
  return /** @type {Kind} */ (found);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * Give an element this text, unless it has it: writing it again would end a selection.
 * @param {string} id
 * @param {string} text
 */
export function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/**
 * Lay an element over a part of its parent.
 * @param {HTMLElement} mark
 * @param {Place} place
 */
export function layOver(mark, { x, y, width, height }) {
  mark.style.left = `${100 * (x - width / 2)}%`;
  mark.style.top = `${100 * (y - height / 2)}%`;
  mark.style.width = `${100 * width}%`;
  mark.style.height = `${100 * height}%`;
  return mark;
}

/**
 * Say something for a few seconds.
 * @param {string} text
 */
export function notify(text) {
  write("notice", text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => write("notice", ""), NOTICE_MILLISECONDS);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}
