// Building and updating elements. Text only ever becomes a text node, and the page's policy forbids anything else.

/** @type {WeakMap<Element, Record<string, (event: any) => unknown>>} */
const handlers = new WeakMap();
const DRAWN = new Set(['svg', 'path']);

/**
 * `kind` is a tag with classes, like `a.card.done`. An attribute that is a function handles that event.
 * @param {string} kind @param {Record<string, any>} attributes @param {Child[]} children
 */
export function h(kind, attributes = {}, ...children) {
  const [tag, ...classes] = kind.split('.');
  const element = DRAWN.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') listen(element, name, value);
    else if (name === 'style') for (const [key, part] of Object.entries(value)) element.style.setProperty(key, part);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child == null || child === '') return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/** @param {Element} element @param {string} name @param {(event: any) => unknown} handler */
function listen(element, name, handler) {
  const known = handlers.get(element) ?? {};
  if (!known[name]) element.addEventListener(name, event => handlers.get(element)?.[name]?.(event));
  handlers.set(element, { ...known, [name]: handler });
}

/** @param {Node} node */
const identity = node => `${node.nodeName} ${node instanceof Element ? node.getAttribute('data-key') : ''}`;

/**
 * Makes `parent` hold `content`, keeping the elements that are there, and so focus, scrolling and half-typed text.
 * @param {Element} parent @param {Child} content
 */
export function patch(parent, content) {
  const spare = Map.groupBy([...parent.childNodes], identity);
  const wanted = nodes(content).map(fresh => {
    const old = spare.get(identity(fresh))?.shift();
    if (old instanceof Element && fresh instanceof Element) update(old, fresh);
    else if (old && old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old ?? fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  wanted.forEach((node, at) => parent.childNodes[at] === node || parent.insertBefore(node, parent.childNodes[at] ?? null));
}

/** @param {Element} old @param {Element} fresh */
function update(old, fresh) {
  const wasAtEnd = old.hasAttribute('data-follow') && old.scrollTop + old.clientHeight >= old.scrollHeight - 8;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (name === 'style' && old instanceof HTMLElement) old.style.cssText = value ?? '';
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
    if (name === 'value' && old instanceof HTMLInputElement && (old.type === 'range' ? !old.matches(':active') : old !== document.activeElement)) old.value = value ?? '';
  }
  for (const [name, handler] of Object.entries(handlers.get(fresh) ?? {})) listen(old, name, handler);
  patch(old, [...fresh.childNodes]);
  if (wasAtEnd) old.scrollTop = old.scrollHeight;
}
