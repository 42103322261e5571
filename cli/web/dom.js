// Building and updating elements.
//
// `h` builds real elements, and `patch` brings those in the document into line with
// freshly built ones. A page can therefore be rebuilt whole after every event without
// losing focus, scrolling or half-typed text. Text only ever becomes a text node, never
// markup, and the page's content security policy forbids anything else.
//
// The attribute `data-key` tells `patch` which old element a fresh one stands for.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const SVG_TAGS = new Set(["svg", "path"]);

/** An element that is scrolled this near to its end counts as being there. */
const FOLLOW_MARGIN_PIXELS = 8;

/**
 * Each element's handlers, by event. Listeners look them up here, so that `patch` can
 * give an old element the handlers of a fresh one.
 * @type {WeakMap<Element, Record<string, Handler>>}
 */
const handlersByElement = new WeakMap();

/**
 * Builds an element.
 * @param {string} selector A tag with its classes, like `a.card.done`.
 * @param {Record<string, any>} [attributes] A function handles the event of that name,
 *   `style` is an object, and false, null and undefined leave an attribute out.
 * @param {Child[]} children Lists are flattened. False, null, undefined and empty text
 *   are dropped, so `condition && child` shows a child only sometimes.
 * @returns {HTMLElement | SVGElement}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS(SVG_NAMESPACE, tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    applyAttribute(element, name, value);
  }
  element.append(...toNodes(children));
  return element;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {any} value
 */
function applyAttribute(element, name, value) {
  if (typeof value === "function") {
    setHandler(element, name, value);
  } else if (name === "style") {
    // The content security policy forbids setting `style` as an attribute.
    for (const [property, setting] of Object.entries(value)) {
      element.style.setProperty(property, setting);
    }
  } else if (value === true) {
    element.setAttribute(name, "");
  } else if (value !== false && value != null) {
    element.setAttribute(name, value);
  }
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function toNodes(child) {
  if (Array.isArray(child)) {
    return child.flatMap(toNodes);
  }
  if (child === false || child == null || child === "") {
    return [];
  }
  if (child instanceof Node) {
    return [child];
  }
  return [document.createTextNode(String(child))];
}

/**
 * @param {Element} element
 * @param {string} eventName
 * @param {Handler} handler
 */
function setHandler(element, eventName, handler) {
  const handlers = handlersByElement.get(element) ?? {};
  if (!handlers[eventName]) {
    element.addEventListener(eventName, (event) => handlers[eventName](event));
  }
  handlers[eventName] = handler;
  handlersByElement.set(element, handlers);
}

/**
 * Makes `parent` hold `content`, and keeps as many of its present nodes as it can.
 * @param {Element} parent
 * @param {Child} content
 * @returns {void}
 */
export function patch(parent, content) {
  const spareNodes = Map.groupBy([...parent.childNodes], matchingKey);
  const wantedNodes = [];
  for (const fresh of toNodes(content)) {
    const old = spareNodes.get(matchingKey(fresh))?.shift();
    if (old) {
      updateNode(old, fresh);
    }
    wantedNodes.push(old ?? fresh);
  }
  for (const unused of [...spareNodes.values()].flat()) {
    unused.remove();
  }
  for (const [index, node] of wantedNodes.entries()) {
    const occupant = parent.childNodes[index] ?? null;
    // Moving a node takes its focus away, so one that is in place is left alone.
    if (occupant !== node) {
      parent.insertBefore(node, occupant);
    }
  }
}

/**
 * Old and fresh nodes that have the same key are paired in their order.
 * @param {Node} node
 */
function matchingKey(node) {
  const key = node instanceof Element ? node.getAttribute("data-key") : "";
  return `${node.nodeName} ${key}`;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function updateNode(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    updateElement(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function updateElement(old, fresh) {
  const names = new Set([
    ...old.getAttributeNames(),
    ...fresh.getAttributeNames(),
  ]);
  for (const name of names) {
    updateAttribute(old, name, fresh.getAttribute(name));
  }
  const freshHandlers = handlersByElement.get(fresh) ?? {};
  for (const [eventName, handler] of Object.entries(freshHandlers)) {
    setHandler(old, eventName, handler);
  }
  patch(old, [...fresh.childNodes]);
}

/**
 * Makes a change to the page. Each element with `data-follow` is then scrolled to its end,
 * unless the user had scrolled it away from there.
 * @param {() => void} change
 * @returns {void}
 */
export function followingEnds(change) {
  const followers = () => [...document.querySelectorAll("[data-follow]")];
  const scrolledAway = followers().filter(
    (element) => !isScrolledToEnd(element),
  );
  change();
  for (const element of followers()) {
    if (!scrolledAway.includes(element)) {
      element.scrollTop = element.scrollHeight;
    }
  }
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
export function isScrolledToEnd(element) {
  const visibleEnd = element.scrollTop + element.clientHeight;
  return visibleEnd >= element.scrollHeight - FOLLOW_MARGIN_PIXELS;
}

/**
 * @param {Element} element
 * @param {string} name
 * @param {string | null} value
 */
function updateAttribute(element, name, value) {
  // Whether a `details` is open is the user's choice, which a redraw must not undo.
  if (name === "open" || value === element.getAttribute(name)) {
    return;
  }
  if (name === "style" && element instanceof HTMLElement) {
    element.style.cssText = value ?? "";
  } else if (value === null) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value);
  }
  if (name === "checked" && element instanceof HTMLInputElement) {
    element.checked = value !== null;
  }
  // Once an input has been edited, its attribute no longer changes what it shows.
  const isInputValue = name === "value" && element instanceof HTMLInputElement;
  if (isInputValue && !isBeingEdited(element)) {
    element.value = value ?? "";
  }
}

/**
 * A slider keeps the focus after it is dropped, so it counts only while it is held.
 * @param {HTMLInputElement} input
 */
function isBeingEdited(input) {
  if (input.type === "range") {
    return input.matches(":active");
  }
  return input === document.activeElement;
}
