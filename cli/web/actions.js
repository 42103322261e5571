// What happens when the user presses a button or sends a form.
//
// An action does its work, shows a notice of the result, and asks for the page to be
// drawn again. Both requests travel as events on the window, which app.js listens to,
// so that no page has to import the app that imports it.

import { Refusal } from "./api.js";
import { forgetDraft } from "./drafts.js";
import { withHint } from "./format.js";

/**
 * The buttons and forms whose work is under way.
 * @type {WeakSet<EventTarget>}
 */
const busySources = new WeakSet();

/**
 * Asks for the current page to be loaded and drawn again.
 * @returns {void}
 */
export function requestRedraw() {
  dispatchEvent(new Event("redraw"));
}

/**
 * Replaces the notice at the foot of the window; null only removes it.
 * @param {Notice | null} notice
 * @returns {void}
 */
export function showNotice(notice) {
  dispatchEvent(new CustomEvent("notice", { detail: notice }));
}

/**
 * Makes the handler of a button or a form. It cannot run twice at once, and a form
 * that is refused keeps what was typed.
 * @param {(values: FormValues) => Promise<unknown>} work If its result is a string,
 *   that is shown as a notice.
 * @returns {(event: Event) => Promise<void>}
 */
export function action(work) {
  return async (event) => {
    event.preventDefault();
    const source = /** @type {EventTarget} */ (event.currentTarget);
    if (busySources.has(source)) {
      return;
    }
    busySources.add(source);
    const form = source instanceof HTMLFormElement ? source : null;
    try {
      const result = await work(form ? valuesOf(form, event) : {});
      if (form) {
        forgetDraft(form);
      }
      showNotice(successNotice(result));
    } catch (error) {
      showNotice({ text: failureText(error), isFailure: true });
    }
    busySources.delete(source);
    requestRedraw();
  };
}

/**
 * Drops the second click of a double click on a button or a link. By then the first may have done its
 * work, and another card's button may have moved under the pointer.
 * @param {MouseEvent} event
 * @returns {void}
 */
export function dropRepeatedClick(event) {
  const target = /** @type {Element} */ (event.target);
  if (event.detail > 1 && target.closest("button, a")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {Event} event
 * @returns {FormValues}
 */
function valuesOf(form, event) {
  const { submitter } = /** @type {SubmitEvent} */ (event);
  const entries = [...new FormData(form, submitter)];
  return Object.fromEntries(
    entries.map(([name, value]) => [name, String(value)]),
  );
}

/**
 * @param {unknown} result
 * @returns {Notice | null}
 */
function successNotice(result) {
  if (typeof result === "string" && result) {
    return { text: result, isFailure: false };
  }
  return null;
}

/** @param {unknown} error */
function failureText(error) {
  if (error instanceof Refusal) {
    return withHint(error);
  }
  return "The server did not answer; check whether this took effect.";
}
