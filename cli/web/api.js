// Calls to the server. The token is in this origin's storage and not in a cookie, which other local ports would get too.

const KEY = 'relevo-token';

export const session = {
  /** @type {{actor: string, role: string, workspace: string} | null} */
  who: null,
  seq: 0,
  /** How far the server's clock is ahead. */
  skew: 0,
  get token() { return localStorage.getItem(KEY); },
  set token(token) {
    if (token) localStorage.setItem(KEY, token); else localStorage.removeItem(KEY);
    this.who = null;
  },
};

export class Refusal extends Error {
  /** @param {number} status @param {Problem} problem */
  constructor(status, problem) {
    super(problem.place ? `${problem.place}: ${problem.message}` : problem.message);
    this.status = status;
    this.hint = problem.hint;
  }
}

/** @param {Query} query */
export function search(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== '');
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/** @param {string} method @param {string} path @param {object} [body] @param {number} patience in seconds */
export async function call(method, path, body, patience = 120) {
  const headers = { authorization: `Bearer ${session.token}`, 'content-type': 'application/json' };
  const response = await fetch(`/v1/${path}`, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(patience * 1000) });
  const answer = await response.json();
  if (response.status === 401) session.token = null;
  if (!response.ok) throw new Refusal(response.status, answer.error);
  return answer;
}

/** @param {string} path @param {Query} query */
export const get = (path, query = {}) => call('GET', path + search(query));
/** @param {string} path @param {object} body */
export const post = (path, body = {}) => call('POST', path, body);
export const maySteer = () => session.who?.role === 'owner';
