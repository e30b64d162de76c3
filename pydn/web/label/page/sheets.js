/** The labels of the images that the page has opened: editing them, saving each edit, and undoing it. */

/** @import {Box, View} from "./api.js" */
/** @typedef {{boxes: Box[], isDone: boolean}} Labels */
/** @typedef {{sheet: Sheet, labels: Labels}} Step What an image had before an edit, or before an undo. */

import { CHANGED, get, post, Refusal } from "./api.js";
import { notify } from "./dom.js";

/** It tells of `change` whenever some labels, or how far they are saved, have changed. */
export const edits = new EventTarget();

/** @type {Map<number, Sheet>} */
const sheets = new Map();
/** @type {Step[]} */
let done = [];
/** @type {Step[]} */
let undone = [];

/** An image's labels. */
export class Sheet {
  /** Why the last edit is not on disk, if saving it has failed. */
  failure = "";
  /** When the model last changed the drafts. */
  draftedAt = -Infinity;
  #edits = 0;
  #savedEdits = 0;
  /** @type {Promise<void> | null} */
  #saving = null;

  /**
   * @param {number} image
   * @param {View} view
   */
  constructor(image, view) {
    this.image = image;
    this.view = view;
    this.labels = labelsIn(view);
  }

  get boxes() {
    return this.labels.boxes;
  }

  get isSaved() {
    return this.#savedEdits === this.#edits;
  }

  /**
   * Change the boxes. An image is done once it has some, and none is a draft.
   * @param {Box[]} boxes
   * @param {{isEmpty?: boolean, continues?: boolean}} how It has no objects; this is part of the last edit.
   */
  edit(boxes, { isEmpty = false, continues = false } = {}) {
    if (!(continues && done.at(-1)?.sheet === this)) done.push({ sheet: this, labels: this.labels });
    undone = [];
    this.set({ boxes, isDone: isEmpty || (boxes.length > 0 && !boxes.some((box) => box.is_draft)) });
  }

  /** @param {Labels} labels */
  set(labels) {
    this.labels = labels;
    this.#edits += 1;
    this.save();
    changed();
  }

  /** Save what is not saved yet. Edits that are made meanwhile go in the next request. */
  save() {
    this.#saving ??= this.#saveAll().finally(() => {
      this.#saving = null;
      changed();
    });
    return this.#saving;
  }

  /** Take what another program has written, or what the model has drafted for an untouched image. */
  async refresh() {
    const before = { edits: this.#edits, isSaved: this.isSaved };
    const view = await get("view", { image: this.image });
    if (!before.isSaved || before.edits !== this.#edits) return;
    const hasOtherDrafts = !this.#edits && JSON.stringify(view.boxes) !== JSON.stringify(this.boxes);
    if (view.version !== this.view.version || hasOtherDrafts) this.#take(view);
    this.view = view;
  }

  async #saveAll() {
    while (!this.isSaved) {
      const sent = this.#edits;
      const { boxes, isDone } = this.labels;
      try {
        this.view = await post("save", {
          image: this.image,
          version: this.view.version,
          boxes,
          is_done: isDone,
        });
        this.#savedEdits = sent;
        this.failure = "";
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.failure = error.message;
        if (error.status !== CHANGED) return;
        await this.#giveWay();
      }
    }
  }

  /** Show the labels that someone else has saved, and keep these for an undo. */
  async #giveWay() {
    const view = await get("view", { image: this.image });
    const { labels } = this;
    this.#take(view);
    this.#savedEdits = this.#edits;
    this.failure = "";
    done.push({ sheet: this, labels });
    edits.dispatchEvent(new CustomEvent("conflict", { detail: this.image }));
    notify("These labels were changed elsewhere, so your edit is not saved. Undo puts yours in their place.");
  }

  /**
   * Earlier steps would undo what the user has not seen, so they are forgotten.
   * @param {View} view
   */
  #take(view) {
    this.view = view;
    this.labels = labelsIn(view);
    this.draftedAt = performance.now();
    done = done.filter((step) => step.sheet !== this);
    undone = undone.filter((step) => step.sheet !== this);
    changed();
  }
}

/**
 * An image's labels, which are only fetched the first time.
 * @param {number} image
 */
export async function sheetOf(image) {
  if (!sheets.has(image)) {
    const view = await get("view", { image });
    if (!sheets.has(image)) sheets.set(image, new Sheet(image, view));
  }
  return /** @type {Sheet} */ (sheets.get(image));
}

export function unsaved() {
  return [...sheets.values()].filter((sheet) => !sheet.isSaved);
}

/** Wait for the edits that are on their way, and try those again that have failed. */
export async function saveAll() {
  await Promise.all(unsaved().map((sheet) => sheet.save()));
}

/** Take back the last edit, of whichever image, and return that image's sheet. */
export function undo() {
  return retrace(done, undone);
}

export function redo() {
  return retrace(undone, done);
}

/**
 * @param {Step[]} from
 * @param {Step[]} to
 */
function retrace(from, to) {
  const step = from.pop();
  if (step) {
    to.push({ sheet: step.sheet, labels: step.sheet.labels });
    step.sheet.set(step.labels);
  }
  return step?.sheet;
}

/** @param {View} view */
function labelsIn(view) {
  return { boxes: view.boxes, isDone: view.state === "done" };
}

function changed() {
  edits.dispatchEvent(new Event("change"));
}
