/** The list of classes: choosing, adding and renaming one. */

import { post, Refusal } from "./api.js";
import { element, make, write } from "./dom.js";
import { saveAll } from "./sheets.js";
import { classNames, colourOf, refreshStatus, status } from "./status.js";

/** It tells of `choose`, with a class's name, when one is clicked. */
export const classList = new EventTarget();

const dialog = element("naming", HTMLDialogElement);
const input = element("name", HTMLInputElement);

let current = "";
let drawn = "";

/** The class that a new box gets. It is empty while there is none. */
export function currentClass() {
  return classNames().includes(current) ? current : (classNames()[0] ?? "");
}

/** @param {string} name */
export function setCurrentClass(name) {
  current = name;
  drawClasses();
}

/** The current class or, if there is none yet, one that the user names now. */
export async function chosenClass() {
  return currentClass() || askForClass("What is it?");
}

/**
 * Ask for a class by its name, and add it if it is new. The result is empty if the user gives up.
 * @param {string} question
 */
export function askForClass(question) {
  const suggestions = new Set([...classNames(), ...status.known_names]);
  return ask(question, "", [...suggestions], async (name) => {
    if (!classNames().includes(name)) await post("add", { name });
  });
}

/** @param {string} name */
export async function renameClass(name = currentClass()) {
  if (!name) return;
  await saveAll();
  const renamed = await ask(`Rename ${name} in all images`, name, [], async (newName) => {
    if (newName !== name) await post("rename", { name, new_name: newName });
  });
  if (renamed) setCurrentClass(renamed);
}

export function drawClasses() {
  const wanted = JSON.stringify([status.classes, currentClass()]);
  if (wanted !== drawn) element("classes").replaceChildren(...status.classes.map(row));
  drawn = wanted;
}

/**
 * @param {[string, number]} nameAndCount
 * @param {number} place
 */
function row([name, count], place) {
  const key = place < 20 ? `${place < 10 ? "" : "⇧"}${(place + 1) % 10}` : "";
  const choose = () => classList.dispatchEvent(new CustomEvent("choose", { detail: name }));
  const made = make(
    "li",
    { className: name === currentClass() ? "current" : "" },
    make(
      "button",
      { className: "class", title: name, onclick: choose },
      make("kbd", {}, key),
      make("span", {}, name),
      make("small", {}, count.toLocaleString("en")),
    ),
    make("button", { className: "rename", title: "Rename (F2)", onclick: () => renameClass(name) }, "✎"),
  );
  made.style.setProperty("--colour", colourOf(name));
  return made;
}

/**
 * Ask for a name until `use` takes it.
 * @param {string} question
 * @param {string} start
 * @param {string[]} suggestions
 * @param {(name: string) => Promise<void>} use
 * @returns {Promise<string>}
 */
function ask(question, start, suggestions, use) {
  write("question", question);
  write("refusal", "");
  element("suggestions").replaceChildren(...suggestions.map((value) => make("option", { value })));
  input.value = start;
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    dialog.oncancel = () => resolve("");
    element("name-form").onsubmit = async (event) => {
      event.preventDefault();
      const name = input.value.trim();
      try {
        await use(name);
      } catch (error) {
        if (error instanceof Refusal) return write("refusal", error.message);
        throw error;
      }
      await refreshStatus();
      dialog.close();
      resolve(name);
    };
  });
}
