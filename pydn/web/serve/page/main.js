/** The front page: it sends the user's photo to the model, and shows the answer. */

import { element, showAnswer } from "./answer.js";

/**
 * @typedef {object} Model
 * @property {string} name
 * @property {string} task
 * @property {string} path The address that takes images.
 * @property {[number, number]} size
 * @property {string[]} names
 * @property {{thresh?: number}} settings
 */

const chooser = element("file", HTMLInputElement);
const slider = element("thresh", HTMLInputElement);
const picture = element("picture", HTMLImageElement);

/** @type {Model} */
const model = await (await fetch("model")).json();
/** @type {File | undefined} */
let photo;
/** @type {File | undefined} */
let pictured;
/** The query of the user's own threshold, once the slider has been moved. */
let query = "";
let asking = new AbortController();

/** The model's address, beside the page's own, so that a proxy may put both in a folder. */
function address() {
  return new URL(`.${model.path}${query}`, location.href);
}

/**
 * Post a file. Any failure is thrown with a message for the user.
 * @param {URL | string} url
 * @param {File} body
 * @param {AbortSignal} signal
 */
async function post(url, body, signal) {
  const response = await fetch(url, { method: "POST", body, signal }).catch(() => {
    throw new Error("the server does not answer, or this file cannot be read.");
  });
  if (response.status === 413) throw new Error("this file is larger than the server takes.");
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** Ask about the photo, and drop any earlier question, whose answer might come later than this one's. */
async function ask() {
  element("command").textContent = `curl -F image=@photo.jpg "${address()}"`;
  const file = photo;
  if (!file) return;
  asking.abort();
  asking = new AbortController();
  const { signal } = asking;
  document.body.classList.add("busy");
  try {
    const started = performance.now();
    const answer = await (await post(address(), file, signal)).json();
    const milliseconds = performance.now() - started;
    if (file !== pictured) await showPicture(file, signal);
    showAnswer(answer, `${file.name} · ${milliseconds.toFixed(0)} ms`);
    showError("");
  } catch (error) {
    if (signal.aborted) return;
    showError(`${file.name}: ${error instanceof Error ? error.message : error}`);
  }
  document.body.classList.remove("busy");
}

/**
 * @param {File} file
 * @param {AbortSignal} signal
 */
async function showPicture(file, signal) {
  const jpeg = await (await post("picture", file, signal)).blob();
  URL.revokeObjectURL(picture.src);
  picture.src = URL.createObjectURL(jpeg);
  pictured = file;
  await picture.decode();
  signal.throwIfAborted();
  element("photo").style.setProperty("--ratio", String(picture.naturalWidth / picture.naturalHeight));
}

/**
 * Show a message in place of the last answer, or with no message show the answer.
 * @param {string} message
 */
function showError(message) {
  element("error").textContent = message;
  element("error").hidden = !message;
  for (const id of ["photo", "summary", "rows", "answer"]) element(id).hidden = Boolean(message);
}

/** @param {FileList | null | undefined} files */
function take(files) {
  if (!files?.length) return;
  photo = files[0];
  chooser.value = ""; // so that the same file can be chosen again
  ask();
}

function showThreshold() {
  element("thresh-value").textContent = slider.valueAsNumber.toFixed(2);
}

const classes = model.names.length === 1 ? "1 class" : `${model.names.length.toLocaleString("en")} classes`;
document.title = `${model.name} · pydn`;
element("name").textContent = model.name;
element("subject").textContent = `A ${model.task} of ${classes}, at ${model.size.join("×")} · pydn`;
element("subject").title = model.names.join(", ");
if (model.settings.thresh !== undefined) {
  slider.valueAsNumber = model.settings.thresh;
  element("threshold").hidden = false;
  showThreshold();
}

slider.addEventListener("input", showThreshold);
slider.addEventListener("change", () => {
  query = `?thresh=${slider.value}`;
  ask();
});
chooser.addEventListener("change", () => take(chooser.files));
document.addEventListener("paste", (event) => take(event.clipboardData?.files));
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
document.addEventListener("dragleave", () => document.body.classList.remove("dragging"));
document.addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  take(event.dataTransfer?.files);
});
ask();
