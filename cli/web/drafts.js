// Keeps what has been typed into a form while the user is on other pages.
//
// A form takes part by having `data-draft`, whose value says what the text is for. A reply's
// includes the attempt, so that words meant for one question never appear under the next.

/**
 * @param {Element | null} form
 * @returns {string | null}
 */
function storageKey(form) {
  const name = form?.getAttribute("data-draft");
  return name ? `relevo-draft ${name}` : null;
}

/**
 * @param {string} key
 * @returns {FormValues}
 */
function readDraft(key) {
  return JSON.parse(sessionStorage.getItem(key) ?? "{}");
}

/**
 * Saves the value of the control that has just changed.
 * @param {Event} event
 * @returns {void}
 */
export function saveDraft({ target }) {
  const control = /** @type {HTMLInputElement} */ (target);
  const key = storageKey(control.closest("form"));
  if (key && control.type !== "radio") {
    const draft = { ...readDraft(key), [control.name]: control.value };
    sessionStorage.setItem(key, JSON.stringify(draft));
  }
}

/**
 * Puts the saved values back into every form on the page.
 * @returns {void}
 */
export function restoreDrafts() {
  for (const form of document.querySelectorAll("form[data-draft]")) {
    const draft = readDraft(storageKey(form) ?? "");
    for (const element of form.querySelectorAll("[name]")) {
      const control = /** @type {HTMLInputElement} */ (element);
      // Setting the same value would still move the caret.
      if (
        Object.hasOwn(draft, control.name) &&
        control.value !== draft[control.name]
      ) {
        control.value = draft[control.name];
      }
    }
  }
}

/**
 * Asks before an approval leaves behind what has been typed into an output.
 * @param {Card} card
 * @param {string} [savedPath] The output that the approval does save.
 * @returns {boolean} Whether to go on.
 */
export function confirmUnsavedEdits(card, savedPath) {
  const start = `relevo-draft correct ${card.uuid} ${card.attempts} `;
  const paths = Object.keys(sessionStorage)
    .filter((key) => key.startsWith(start))
    .map((key) => key.slice(start.length))
    .filter((path) => path !== savedPath);
  return (
    paths.length === 0 ||
    confirm(
      `Your edit of ${paths.join(", ")} is not saved. Approve without it?`,
    )
  );
}

/**
 * Empties a form that has been sent.
 * @param {HTMLFormElement} form
 * @returns {void}
 */
export function forgetDraft(form) {
  sessionStorage.removeItem(storageKey(form) ?? "");
  form.reset();
}
