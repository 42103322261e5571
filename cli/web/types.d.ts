// The parts of the API's answers that the board reads; /v1/openapi.json has them whole.

type Child = Node | string | number | false | null | undefined | Child[];
type Query = Record<string, string | number | boolean | null | undefined>;
type Route = { name: string; id: string; query: Record<string, string> };
type Page = { title: string; content: Child; isLive?: false };

type Reason = { code: string; message: string; hint?: string };
type Problem = { message: string; place?: string; hint?: string };
type FileRecord = { path: string; bytes?: number; hash: string };
type Usage = { input_tokens?: number; output_tokens?: number; usd?: number; cost?: string; model?: string };
type Brief = { agent: string; version?: string; harness: string; model?: string; fallback?: boolean };
type Counts = Record<string, number>;

type Card = {
  id: number; state: string; title: string; key?: string; body?: string; run?: string; agent?: string; notify?: string;
  queue?: string; flow?: string; check?: string; review?: string; hold?: boolean; steps?: unknown[]; parent: number | null;
  after: number[]; inputs: string[]; outputs: (string | FileRecord)[]; labels: string[]; attempts: number; failures: number;
  max_attempts: number; reason: Reason | null; stuck: boolean; outcome: string | null; summary: string | null;
  usage?: Usage; total_usage?: Usage; started?: string; milestone?: string; created: string; updated: string;
};

type Attempt = {
  card: number; attempt: number; executor: string; outcome: string; reason: Reason | null; started: string;
  ended: string | null; wait_ms: number; run_ms: number | null; brief: Brief | null; usage: Usage | null;
  inputs: FileRecord[]; outputs: FileRecord[];
};

type LogEvent = { seq: number; time: string; kind: string; card?: number; attempt?: number; actor: string; says: string };
type EventPage = { events: LogEvent[]; next: number; more: boolean };
type Alert = { key: string; reason: Reason; since: string; severity: string; acknowledged: boolean };
type RemoteWorker = { name: string; tags?: string[]; harnesses?: string[]; harnesses_down: string[]; slots: number; cards: number[]; lost?: Reason };
type Columns = { seq: number; time: string | null; counts: Counts; paused: boolean; columns: { state: string; cards: Card[]; more: boolean }[] };

type Flow = {
  name: string; file: string; description: string; steps: string[]; params: Record<string, string | null>;
  schedule: string | null; timezone: string | null; next: string[]; watch: string | null; tasks: string | null;
  enabled: boolean; paused: boolean; error: Problem | null; last_run: string | null; last_card: number | null;
  last_state: string | null; last_success: string | null;
};

type Version = {
  path: string; hash: string; seq: number | null; time: string; saved_by: string | null; suspect: string | null; diff?: string;
  author: { card: number; title: string; actor: string; brief: Brief | null; inputs: FileRecord[] } | null;
};

type Stats = {
  group: string; attempts: number; done: number; failed: number; rescues: number; first_try_success: number | null;
  fallback_share: number | null; run_ms: { p50: number } | null; usd: number; unknown_cost: number;
  top_failures: { code: string; count: number }[];
};
