/** Showing a model's answer: as boxes on the photo, as a table, and as the JSON that it is. */

/** @typedef {{left: number, top: number, width: number, height: number}} Box */
/** @typedef {{class_id: number, name: string, confidence: number}} Prediction */
/** @typedef {Prediction & {box: Box}} Detection */
/** @typedef {{width: number, height: number, detections: Detection[]}} Found */
/** @typedef {Found | {predictions: Prediction[]}} Answer */

const GOLDEN_ANGLE = 222.5;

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
 * @param {Answer} answer
 * @param {string} source Says which photo this is.
 */
export function showAnswer(answer, source) {
  const hasBoxes = "detections" in answer;
  const results = hasBoxes ? answer.detections : answer.predictions;
  const marks = hasBoxes ? answer.detections.map((detection) => mark(detection, answer)) : [];
  const count = results.length === 1 ? "1 object" : `${results.length || "No"} objects`;
  element("summary").textContent = hasBoxes ? `${count} in ${source}` : source;
  element("rows").replaceChildren(...results.map((result, place) => row(result, marks[place])));
  element("marks").replaceChildren(...marks.reverse()); // the best is drawn last, on top
  element("answer").textContent = JSON.stringify(answer, null, 2);
}

/**
 * A detection's box, cut to the photo, with its caption.
 * @param {Detection} detection
 * @param {Found} image
 */
function mark(detection, image) {
  const { box } = detection;
  const left = Math.max(box.left / image.width, 0);
  const top = Math.max(box.top / image.height, 0);
  const right = Math.max(1 - (box.left + box.width) / image.width, 0);
  const bottom = Math.max(1 - (box.top + box.height) / image.height, 0);

  const span = document.createElement("span");
  span.className = "mark";
  span.classList.toggle("high", top < 0.05);
  span.classList.toggle("turned", left > 0.8);
  span.style.inset = [top, right, bottom, left].map((share) => `${100 * share}%`).join(" ");
  span.style.setProperty("--colour", colour(detection));
  const caption = span.appendChild(document.createElement("b"));
  caption.textContent = `${detection.name} ${percent(detection.confidence)}`;
  return span;
}

/**
 * A row of the table. Pointing at it picks out its box.
 * @param {Prediction} result
 * @param {HTMLElement | undefined} box
 */
function row(result, box) {
  const line = document.createElement("tr");
  line.style.setProperty("--colour", colour(result));
  line.style.setProperty("--share", percent(result.confidence));
  line.appendChild(document.createElement("th")).textContent = result.name;
  line.insertCell().textContent = percent(result.confidence);
  line.insertCell().className = "bar";
  line.addEventListener("pointerenter", () => box?.classList.add("chosen"));
  line.addEventListener("pointerleave", () => box?.classList.remove("chosen"));
  return line;
}

/**
 * Hues step as in pydn's own pictures, so that close class numbers look far apart.
 * @param {Prediction} result
 */
function colour(result) {
  return `hsl(${209 + result.class_id * GOLDEN_ANGLE} 90% 55%)`;
}

/** @param {number} share */
function percent(share) {
  return `${Math.round(100 * share)}%`;
}
