/** What the page says of the whole session: how far it is, how good the model is, and what to type next. */

import { post } from "./api.js";
import { counted, element, make, write } from "./dom.js";
import { saveAll, unsaved } from "./sheets.js";
import { imagesIn, refreshStatus, status } from "./status.js";

const STATES = ["done", "drafted", "skipped", "left"];
const GRADES_SHOWN = 16;

export function drawPanel() {
  document.title = `${status.name} · pydn label`;
  write("project", status.name);
  write("total", status.states.length.toLocaleString("en"));
  const counts = STATES.map((state) => ({ state, count: imagesIn(state).length })).filter(
    ({ count }) => count,
  );
  element("progress").replaceChildren(...counts.map(({ state, count }) => part(state, "", count)));
  element("counts").replaceChildren(
    ...counts.map(({ state, count }) => part(state, `${count.toLocaleString("en")} ${state}`, 0)),
  );

  write("score", score());
  write("measure", measure());
  element("history").replaceChildren(...status.grades.slice(-GRADES_SHOWN).map(([share]) => column(share)));
  write("activity", status.problem || activity());
  element("activity").className = status.problem ? "failed" : status.is_training ? "working" : "";

  write("outcome", outcome());
  write("summary", summary());
  element("commands").hidden = !status.is_trained;
}

/** Say whether each edit is on disk. */
export function drawSaved() {
  const waiting = unsaved();
  const failure = waiting.find((sheet) => sheet.failure)?.failure;
  write("saved", failure ? `Not saved. ${failure}` : waiting.length ? "Saving…" : "Saved");
  element("saved").className = failure ? "failed" : "";
}

export function showGone() {
  const lost = unsaved().map((sheet) => sheet.view.file);
  write(
    "losses",
    lost.length ? `Your last edit to ${lost.join(", ")} is not saved.` : "All your edits are saved.",
  );
  element("gone", HTMLDialogElement).showModal();
}

/** Have the model learn the last labels, and say what to do with it. */
export async function finish() {
  const commands = {
    [`pydn detect ${status.project} photo.jpg`]: "Use it",
    [`pydn train ${status.project}`]: "Train it for longer",
    [`pydn test ${status.project} -report report`]: "See its mistakes",
  };
  const rows = Object.entries(commands).flatMap(([command, purpose]) => [
    make("dt", {}, purpose),
    make("dd", {}, make("code", {}, status.has_boxes ? command : command.replace("detect", "classify"))),
  ]);
  element("commands").replaceChildren(...rows);
  element("finish", HTMLDialogElement).showModal();
  await saveAll();
  await refreshStatus();
  const hasEnough = status.is_trained || lacking() <= 0;
  if (status.is_behind && status.first_round !== null && hasEnough) await post("train");
}

function score() {
  const [share] = status.grades.at(-1) ?? [];
  return share === undefined ? "" : `${Math.round(100 * share)}%`;
}

function measure() {
  const [, images = 0, classes = 0] = status.grades.at(-1) ?? [];
  const all = status.classes.length;
  const scope = classes < all ? `, which have only ${classes} of the ${all} classes` : "";
  const name = status.has_boxes ? "mAP@0.5" : "Mean recall";
  return images ? `${name} on ${counted(images, "held-out image")}${scope}` : "";
}

/** The images that are still to be labelled before the first round. */
function lacking() {
  return (status.first_round ?? 0) - imagesIn("done").length;
}

function activity() {
  if (status.is_training) return `Training, round ${status.rounds + 1}`;
  if (status.is_trained)
    return status.is_behind ? "Some labels are new to it." : "It has learnt from all labels.";
  if (status.first_round === null) return "It trains when you tell it to.";
  return lacking() > 0
    ? `It starts to learn after ${counted(lacking(), "more image")}.`
    : "It is about to learn.";
}

function outcome() {
  if (status.is_training) return "The model is learning your last labels";
  return status.is_trained ? "Your model is ready" : "Your labels are saved";
}

function summary() {
  const labelled = `You have labelled ${imagesIn("done").length} of ${counted(status.states.length, "image")}.`;
  const graded = score() && `The model scores ${score()} (${measure()}).`;
  const untrained = !(status.is_trained || status.is_training) && "No model has been trained on them yet.";
  const next = status.is_training ? "Wait for this round to end." : "Stop pydn with Ctrl-C in its terminal.";
  return [labelled, graded, status.problem || untrained, next].filter(Boolean).join(" ");
}

/**
 * @param {string} state
 * @param {string} text
 * @param {number} weight
 */
function part(state, text, weight) {
  const made = make("span", {}, text);
  made.dataset.state = state;
  made.style.flexGrow = String(weight);
  return made;
}

/** @param {number} share */
function column(share) {
  const made = make("i");
  made.style.height = `${100 * share}%`;
  return made;
}
