// Calls to the server, and the session that they are made in.
//
// Every call carries the token and exchanges JSON. An answer with an error status is
// thrown as a `Refusal`; any other error means that the server gave no usable answer.

const MOST_TRIES = 3;
const TOKEN_KEY = "relevo-token";
const DEFAULT_TIMEOUT_SECONDS = 120;

/** What this browser knows about its connection to the server. */
export const session = {
  /**
   * Whom the token stands for, once the server has said so.
   * @type {Identity | null}
   */
  identity: null,

  /** The number of the last event that the board has heard of. */
  seq: 0,

  /** How far the server's clock is ahead of the browser's. */
  clockSkewMillis: 0,

  /**
   * Kept in this origin's storage, because a cookie would reach other local ports too.
   * @returns {string | null}
   */
  get token() {
    return localStorage.getItem(TOKEN_KEY);
  },

  set token(token) {
    if (token) {
      localStorage.setItem(TOKEN_KEY, token);
    } else {
      localStorage.removeItem(TOKEN_KEY);
    }
    this.identity = null;
  },
};

/** A request that was turned down, with a message that is meant for the user. */
export class Refusal extends Error {
  /**
   * @param {number} status The HTTP status.
   * @param {Problem} problem
   */
  constructor(status, { place, message, hint }) {
    super(place ? `${place}: ${message}` : message);
    this.status = status;
    this.hint = hint;
  }
}

/**
 * Writes `?name=value&…` for the values that are set, or nothing if none is.
 * @param {Query} query
 * @returns {string}
 */
export function queryString(query) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value != null && value !== "") {
      parameters.append(name, String(value));
    }
  }
  const text = parameters.toString();
  return text ? `?${text}` : "";
}

/**
 * Makes one request, and signs the browser out if the server no longer knows its token.
 * @param {string} method
 * @param {string} path What follows `/v1/`.
 * @param {{body?: object, timeoutSeconds?: number, key?: string}} [options]
 *   With the same `key`, a repeated request changes nothing more.
 * @returns {Promise<any>} The answer's JSON.
 */
export async function call(method, path, options = {}) {
  const { body, key, timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = options;
  const response = await fetch(`/v1/${path}`, {
    method,
    headers: {
      authorization: `Bearer ${session.token}`,
      "content-type": "application/json",
      ...(key && { "idempotency-key": key }),
    },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(timeoutSeconds * 1000),
  });
  const answer = await response.json();
  if (response.status === 401) {
    session.token = null;
  }
  if (!response.ok) {
    throw new Refusal(response.status, answer.error);
  }
  return answer;
}

/**
 * Reads from the server.
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export function get(path, query = {}) {
  return call("GET", path + queryString(query));
}

/**
 * Asks the server for a change, and asks again if the answer is lost.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function post(path, body = {}) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  for (let tries = 1; ; tries++) {
    try {
      return await call("POST", path, { body, key });
    } catch (error) {
      if (error instanceof Refusal || tries === MOST_TRIES) {
        throw error;
      }
    }
  }
}

/**
 * Whether to show controls. The server checks the role again on every request.
 * @returns {boolean}
 */
export function maySteer() {
  return session.identity?.role === "owner";
}
