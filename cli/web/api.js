// Calls to the server, and the session that they are made in.
//
// Every call carries the token and exchanges JSON. An answer with an error status is
// thrown as a `Refusal`; any other error means that the server gave no usable answer.

const MOST_TRIES = 3;
const TOO_MANY_REQUESTS = 429;
const TOKEN_KEY = "relevo-token";
const DEFAULT_TIMEOUT_SECONDS = 120;
const DOWNLOAD_TIMEOUT_SECONDS = 3600;

/** A period like "the last 24 hours" moves on without any event. */
const COSTLY_KEPT_MILLIS = 60_000;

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
    /** Otherwise the trouble is with the server, and may pass. */
    this.isAboutTheRequest = status < 500 && status !== TOO_MANY_REQUESTS;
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
 * @returns {Promise<Response>} One that tells of success.
 */
export async function request(method, path, options = {}) {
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
  if (response.status === 401) {
    session.token = null;
  }
  if (!response.ok) {
    throw new Refusal(response.status, (await response.json()).error);
  }
  return response;
}

/**
 * The same for an answer in JSON.
 * @param {Parameters<typeof request>} parts
 * @returns {Promise<any>}
 */
export async function call(...parts) {
  return (await request(...parts)).json();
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
 * The answers of `getCostly`, by their address, while the log ends at `seq`.
 * @type {{seq: number, since: number, answers: Map<string, any>}}
 */
let costly = { seq: 0, since: 0, answers: new Map() };

/**
 * Reads something that takes the server long, and asks again only once it may have changed.
 * The server makes two such answers at a time, so a page awaits one before it asks for another.
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<any>}
 */
export async function getCostly(path, query = {}) {
  const { seq } = await get("head");
  if (seq !== costly.seq || Date.now() - costly.since > COSTLY_KEPT_MILLIS) {
    costly = { seq, since: Date.now(), answers: new Map() };
  }
  const address = path + queryString(query);
  if (!costly.answers.has(address)) {
    costly.answers.set(address, await call("GET", address));
  }
  return costly.answers.get(address);
}

/**
 * Has the browser save something as a file.
 * @param {BlobPart[]} parts
 * @param {string} name
 * @returns {void}
 */
export function saveAs(parts, name) {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(
    new Blob(parts, { type: "application/octet-stream" }),
  );
  anchor.download = name;
  anchor.click();
  URL.revokeObjectURL(anchor.href);
}

/**
 * Has the browser save what a route gives. A plain link would not carry the token.
 * @param {string} path
 * @param {string} name
 * @returns {Promise<void>}
 */
export async function download(path, name) {
  const response = await request("GET", path, {
    timeoutSeconds: DOWNLOAD_TIMEOUT_SECONDS,
  });
  saveAs([await response.blob()], name);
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
