// The types that the board's JSDoc comments name. Only the type checker reads this file.
//
// First come the board's own. The rest are the parts of the API's answers that the board
// reads; /v1/openapi.json has them whole.

/** What an element can hold. False, null, undefined and empty text show nothing. */
type Child = Node | string | number | false | null | undefined | Child[];

type Handler = (event: any) => unknown;

/** The event of an input whose value has changed. */
type InputChange = { target: HTMLInputElement };

/** What a form holds, by the names of its controls. */
type FormValues = Record<string, string>;

/** The parameters of an address. Those that are empty are left out of it. */
type Query = Record<string, string | number | boolean | null | undefined>;

/** The address `#/name/id?query`, taken apart. */
type Route = { name: string; id: string; query: Record<string, string> };

type Page = {
  title: string;
  content: Child;
  /** False for a page that is not drawn again as events arrive. */
  isLive?: boolean;
};

/** A short message at the foot of the window. */
type Notice = { text: string; isFailure: boolean };

/** Whom a token stands for. */
type Identity = {
  actor: string;
  role: string;
  workspace: string;
  zone: string;
};

/** The number of the log's last event, and the time on the server. */
type Head = { seq: number; now: string };

/** Why a card is where it is, or why an alert was raised. */
type Reason = { code: string; message: string; hint?: string };

/** An error. Its place is where in a file it lies. */
type Problem = { message: string; place?: string; hint?: string };

/** A file as an attempt read or wrote it. */
type FileRecord = { path: string; bytes?: number; hash: string };

type Usage = {
  input_tokens?: number;
  output_tokens?: number;
  usd?: number;
  /** How sure `usd` is: `estimated`, or `unknown` if a part of the cost is missing. */
  cost?: string;
  model?: string;
};

/** The agent, harness and model that an attempt was given to. */
type Brief = {
  agent: string;
  version?: string;
  harness: string;
  model?: string;
  fallback?: boolean;
};

/** How many cards are in each state. */
type Counts = Record<string, number>;

type Card = {
  id: number;
  uuid: string;
  state: string;
  title: string;
  key?: string;
  body?: string;
  run?: string;
  agent?: string;
  notify?: string;
  queue?: string;
  flow?: string;
  check?: string;
  review?: string;
  hold?: boolean;
  person?: boolean;
  wait_for?: string;
  deadline?: string;
  timeout?: string;
  isolation?: string;
  branch?: string;
  each?: string;
  /** The branch that its work is merged into. */
  merge?: string;
  /** For a card of a merge queue, the card whose work it merges. */
  merges?: number;
  steps?: unknown[];
  parent: number | null;
  after: number[];
  inputs: string[];
  /** Paths while they are only declared, and records once they have been written. */
  outputs: (string | FileRecord)[];
  labels: string[];
  attempts: number;
  failures: number;
  max_attempts: number;
  priority: number;
  reason: Reason | null;
  stuck: boolean;
  outcome: string | null;
  summary: string | null;
  usage?: Usage;
  /** The usage of the card and of all those under it. */
  total_usage?: Usage;
  started?: string;
  milestone?: string;
  created: string;
  updated: string;
};

type Attempt = {
  card: number;
  attempt: number;
  title: string;
  executor: string;
  outcome: string;
  reason: Reason | null;
  started: string;
  ended: string | null;
  wait_ms: number;
  run_ms: number | null;
  brief: Brief | null;
  usage: Usage | null;
  inputs: FileRecord[];
  outputs: FileRecord[];
};

/** What an attempt printed, from `offset` on. */
type AttemptLog = {
  attempt: number;
  text: string;
  offset: number;
  next: number;
};

/** A card with those under it. `size` counts them all, even if `cards` is cut short. */
type Run = { cards: Card[]; attempts: Attempt[]; size: number };

type LogEvent = {
  seq: number;
  time: string;
  kind: string;
  card?: number;
  attempt?: number;
  actor: string;
  /** The event in words. */
  says: string;
};

/** Some events. If there are more, asking for those after `next` gives them. */
type EventPage = { events: LogEvent[]; next: number; more: boolean };

type Health = { status: string; problems: Reason[] };

type Alert = {
  key: string;
  reason: Reason;
  since: string;
  severity: string;
  acknowledged: boolean;
};

type RemoteWorker = {
  name: string;
  tags?: string[];
  harnesses?: string[];
  harnesses_down: string[];
  slots: number;
  cards: number[];
  lost?: Reason;
};

/** The first cards in one state, and whether there are more. */
type Column = { state: string; cards: Card[]; more: boolean };

/** The board as it stood just after the event `seq`. */
type Board = {
  seq: number;
  time: string | null;
  counts: Counts;
  paused: boolean;
  columns: Column[];
};

type Flow = {
  name: string;
  file: string;
  description: string;
  steps: string[];
  /** Each parameter's default, which is null if a value must be given. */
  params: Record<string, string | null>;
  schedule: string | null;
  timezone: string | null;
  next: string[];
  watch: string | null;
  tasks: string | null;
  enabled: boolean;
  paused: boolean;
  error: Problem | null;
  last_run: string | null;
  last_card: number | null;
  last_state: string | null;
  last_success: string | null;
};

/** One version of a file. It has an author if a card wrote it. */
type Version = {
  path: string;
  hash: string;
  seq: number | null;
  time: string;
  saved_by: string | null;
  suspect: string | null;
  diff?: string;
  author: {
    card: number;
    title: string;
    actor: string;
    brief: Brief | null;
    inputs: FileRecord[];
  } | null;
};

/** A file's versions, oldest first. `ancestry` is its latest one, and then its sources. */
type Lineage = {
  path: string;
  versions: Version[];
  ancestry: Version[];
  gone: boolean;
  cut_short: boolean;
};

/** The figures for one group of attempts, such as a day's or an agent's. */
type Stats = {
  group: string;
  attempts: number;
  done: number;
  failed: number;
  rescues: number;
  first_try_success: number | null;
  fallback_share: number | null;
  run_ms: { p50: number } | null;
  usd: number;
  unknown_cost: number;
  top_failures: { code: string; count: number }[];
};

/** Some cards. If there may be more, `next` says where they go on. */
type CardPage = { cards: Card[]; next: number | null };

/** Why a card is not done. `chain` leads from it down to the root cause. */
type Why = {
  id: number;
  title: string;
  state: string;
  reason: Reason | null;
  chain?: Why[];
};

/** The failed cards of one alert, with one card to stand for each cause. */
type FailureAlert = {
  key: string;
  count: number;
  causes: { card: Card; count: number }[];
};

/** The cards that need a person, as of the event `seq`. */
type Attention = {
  seq: number;
  blocked: Card[];
  blocked_count: number;
  failures: FailureAlert[];
  failed_count: number;
};

/** A few of something, and how many there are. */
type Sample<T> = { total: number; first: T[] };

type FlowRuns = {
  flow: string | null;
  done: number;
  failed: number;
  cancelled: number;
  open: number;
  skipped: number;
};

type Digest = {
  since: string;
  ran: FlowRuns[];
  made: Sample<string>;
  changed: Counts;
  usd: number;
  unknown_cost: number;
  shaky: Sample<{ card: number; title: string; says: string }>;
};

type FailureGroup = {
  cause: string;
  count: number;
  failed_cards: number[];
  first: string;
  last: string;
  example: { card: number; attempt: number; title: string; reason: Reason };
  changed_before: { path: string; time: string }[];
};

type ChangedFile = {
  change: string;
  path: string;
  from: string | null;
  event: number;
  time: string;
  card: number | null;
  actor: string;
  /** Without one, the change was only made during the card's attempt. */
  proof: string | null;
  by_undo: boolean;
  undone_by: number | null;
  diff?: string;
};

type BranchChanges = {
  card: number;
  branch: string;
  commit: string;
  merged: boolean;
  reverted: boolean;
  files: { change: string; path: string }[];
  diff?: string;
};

/** A change to the file at `path`, or to the token called `name`. */
type DefinitionEvent = LogEvent & {
  path?: string;
  name?: string;
  saved?: string;
  author?: string;
  diff?: string;
};

type Changes = {
  files: ChangedFile[];
  branches: BranchChanges[];
  definitions: DefinitionEvent[];
  unrecorded: number[];
};

type UndoStep = {
  change: string;
  path: string;
  from: string | null;
  merged: boolean;
  proven: boolean;
};

type UndoPlan = {
  steps: UndoStep[];
  reverts: { card: number; branch: string }[];
  left: { path: string; cause: string }[];
  doubtful: { path: string; cause: string }[];
  unrecorded: number[];
  on_branches: number[];
};

type Agent = {
  name: string;
  file: string;
  description: string;
  version: string | null;
  lessons: string[];
};

type EvalEvent = LogEvent & {
  subject: string;
  version?: string;
  tallies: {
    candidate: string;
    fixed: number;
    broke: number;
    unchanged: number;
    unsteady: number;
    not_judged: number;
    usd: number | null;
  }[];
};

type MarkdownPiece =
  | { kind: "open"; tag: string; value: string | null }
  | { kind: "text"; text: string }
  | { kind: "close" };
