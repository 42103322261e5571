//! Every operation.

use std::sync::LazyLock;

use super::operation::Access::{Anyone, Attempt, Role, RoleOrAgent, RoleOrAttempt};
use super::operation::Operation as Op;
use super::{
    alerts, batches, cards, claims, flows, glance, logs, memory, metrics, openapi, past, retries,
    skills, store, streams, tokens, views, work, workers,
};
use crate::host::TokenRole::{Owner, Read, Work};

pub static OPERATIONS: LazyLock<Vec<Op>> = LazyLock::new(|| {
    [
        of_cards(),
        of_work(),
        of_flows(),
        of_the_past(),
        of_the_board(),
        local(),
    ]
    .into_iter()
    .flatten()
    .collect()
});

#[rustfmt::skip]
fn of_cards() -> Vec<Op> {
    let mut all = vec![
        Op::new("GET /v1/cards", Role(Read), "List cards, a page at a time", views::list),
        Op::new("POST /v1/cards", RoleOrAttempt(Owner), "Add a card; with an attempt's token, a child", cards::add),
        Op::prompt("POST /v1/batches", Role(Owner), "Add many cards: all of them, or none", cards::add_batch),
        Op::new("POST /v1/imports", Role(Owner), "The same from JSON Lines", cards::import).uploading("text/plain"),
        Op::new("GET /v1/cards/{card}", RoleOrAttempt(Read), "Show a card, by id or key", views::show),
        Op::new("PATCH /v1/cards/{card}", Role(Owner), "Change a card's fields; null clears one", cards::edit),
        Op::new("GET /v1/cards/{card}/why", Role(Read), "Say why a card is not done, down to the root cause", views::why),
        Op::new("GET /v1/cards/{card}/attempts", Role(Read), "List a card's attempts", past::attempts),
        Op::new("GET /v1/cards/{card}/log", Role(Read), "Read an attempt's log from an offset", logs::read).on_leader(true),
        Op::new("GET /v1/cards/{card}/run", Role(Read), "List a card and those under it, with their attempts", glance::run),
        Op::new("POST /v1/cards/{card}/replays", Role(Owner), "Run a past attempt again in a scratch copy", past::replay).only_once(),
        Op::new("POST /v1/retries", Role(Owner), "Retry every failed card that matches", retries::retry_all).only_once(),
    ];
    let verbs = [
        ("cancel", "End a card, its processes and everything under it"),
        ("retry", "Run an ended card again"),
        ("hold", "Keep a card from starting"),
        ("release", "End a hold, or let a blocked card try again"),
        ("approve", "Accept a result that awaits review"),
        ("reject", "Send a result back; `text` says what to change"),
        ("answer", "Answer a card's question with `text`"),
        ("note", "Leave `text` for the card's next attempt"),
    ];
    all.extend(verbs.map(|(verb, summary)| Op::new(&format!("POST /v1/cards/{{card}}/{verb}"), RoleOrAgent(Owner), summary, cards::steer)));
    all
}

#[rustfmt::skip]
fn of_work() -> Vec<Op> {
    let mut all = vec![
        Op::prompt("POST /v1/claims", Role(Work), "Take cards from a queue, waiting for them if asked", claims::claim),
        Op::prompt("POST /v1/completions", Role(Work), "Complete many attempts, and claim the next cards", batches::complete),
        Op::new("POST /v1/attempt/heartbeat", Attempt, "Renew the attempt's lease", work::heartbeat),
        Op::new("POST /v1/attempt/milestone", Attempt, "Record what the attempt is doing", work::milestone),
        Op::new("POST /v1/attempt/complete", Attempt, "Say that the work is finished; the engine then verifies it", work::complete),
    ];
    let verbs = [
        ("skip", "Say why there was nothing to do"),
        ("fail", "Say why the attempt failed"),
        ("ask", "End the attempt with a question"),
    ];
    all.extend(verbs.map(|(verb, summary)| Op::new(&format!("POST /v1/attempt/{verb}"), Attempt, summary, work::end)));
    all
}

#[rustfmt::skip]
fn of_flows() -> Vec<Op> {
    vec![
        Op::new("GET /v1/flows", Role(Read), "List the flows, with their next firings and last runs", flows::list),
        Op::new("POST /v1/flows/{flow}/runs", Role(Owner), "Start a run", flows::start),
        Op::new("POST /v1/flows/{flow}/plan", Role(Owner), "Check a flow, and show what a run would do", flows::plan),
        Op::new("GET /v1/agents", Role(Read), "List the agents", flows::agents),
        Op::new("GET /v1/memory", RoleOrAgent(Read), "Load what the shared memory holds about a task", memory::load),
        Op::new("POST /v1/memory/notes", RoleOrAgent(Owner), "Save to the shared memory", memory::save).only_once(),
        Op::new("POST /v1/memory/loop", Role(Owner), "Start working through the plan with these fields", memory::start_loop).only_once(),
    ]
}

#[rustfmt::skip]
fn of_the_past() -> Vec<Op> {
    vec![
        Op::new("GET /v1/events", Role(Read), "List events, a page at a time", past::events),
        Op::content("GET /v1/events/stream", Role(Read), "Follow events; it resumes from `after` or Last-Event-ID", &[streams::EVENT_STREAM], streams::events),
        Op::new("GET /v1/head", Role(Read), "For the web board, and may change: say where the log ends, waiting for it to move if asked", glance::head),
        Op::new("GET /v1/stats", Role(Read), "Add up volume, success, times and cost", past::stats),
        Op::new("GET /v1/lineage", Role(Read), "Show what made a file, and its recorded versions", past::lineage),
        Op::content("GET /v1/contents/{hash}", RoleOrAgent(Read), "Get a recorded version of a file", &[past::BYTES], past::content),
        Op::content("GET /v1/export", Role(Read), "Export events, cards or attempts", &streams::EXPORT_TYPES, streams::export),
    ]
}

#[rustfmt::skip]
fn of_the_board() -> Vec<Op> {
    vec![
        Op::new("GET /v1/board", Role(Read), "Show the board at a glance", views::board),
        Op::new("GET /v1/columns", Role(Read), "For the web board, and may change: show the first matching cards of each state", glance::columns),
        Op::new("GET /v1/attention", Role(Read), "For the web board, and may change: list the cards that need a person", glance::attention),
        Op::new("GET /v1/health", Role(Read), "Say whether all is well", alerts::health).on_leader(true),
        Op::new("GET /v1/alerts", Role(Read), "List the open alerts", alerts::list).on_leader(true),
        Op::new("POST /v1/alerts/ack", Role(Owner), "Acknowledge one alert, or all", alerts::acknowledge).only_once(),
        Op::new("POST /v1/pause", Role(Owner), "Start no more attempts, on the board or in one flow", store::pause),
        Op::new("POST /v1/resume", Role(Owner), "End a pause", store::resume),
        Op::content("GET /metrics", Role(Read), "Get metrics for Prometheus", &[metrics::MEDIA_TYPE], metrics::text),
        Op::new("GET /v1/whoami", Role(Read), "Say whose token this is", tokens::whoami),
        Op::new("POST /v1/sessions", Anyone, "For the web board, and may change: trade a ticket from `relevo open` for a browser's token", tokens::sign_in),
        Op::new("DELETE /v1/sessions", Role(Read), "For the web board, and may change: revoke this token, if it is a browser's", tokens::sign_out),
        Op::new("GET /v1/openapi.json", Anyone, "Describe this API", openapi::serve),
    ]
}

#[rustfmt::skip]
fn local() -> Vec<Op> {
    vec![
        Op::local("POST /v1/attempt/handoff", work::hand_off).open_to(Attempt),
        Op::local("POST /v1/attempt/approve", work::give_verdict),
        Op::local("POST /v1/attempt/reject", work::give_verdict),
        Op::local("GET /v1/attempt/skills", skills::search).open_to(Attempt),
        Op::local("POST /v1/attempt/skills", skills::load).open_to(Attempt),
        Op::local("GET /v1/attempt/abilities", skills::abilities).open_to(Attempt),
        Op::local("GET /v1/skills/used", skills::used),
        Op::local("POST /v1/memory/init", memory::init).only_once(),
        Op::local("GET /v1/cards/{card}/plan", past::recorded_plan),
        Op::local("GET /v1/rows", past::rows).open_to(Role(Read)),
        Op::local("GET /v1/tokens", tokens::list),
        Op::local("POST /v1/tokens", tokens::create).only_once(),
        Op::local("DELETE /v1/tokens/{name}", tokens::revoke).only_once(),
        Op::local("POST /v1/tickets", tokens::ticket),
        Op::local("POST /v1/activity", store::activity).open_to(Role(Owner)),
        Op::local("GET /v1/holder", store::holder),
        Op::local("POST /v1/verify", store::verify).open_to(Role(Owner)).on_leader(false),
        Op::local("POST /v1/rebuild", store::rebuild).on_leader(false),
        Op::local("POST /v1/backups", store::back_up).only_once().on_leader(false),
        Op::local("POST /v1/gc", store::collect).only_once(),
        Op::local("POST /v1/worker/polls", workers::poll).open_to(Role(Work)),
        Op::local("POST /v1/worker/farewells", workers::leave).open_to(Role(Work)),
        Op::local("POST /v1/worker/renewals", workers::renew).open_to(Role(Work)),
        Op::local("POST /v1/worker/briefs", workers::brief).open_to(Role(Work)),
        Op::local("POST /v1/worker/contents", workers::keep).uploading(past::BYTES).open_to(Role(Work)),
        Op::local("POST /v1/worker/endings", workers::end).open_to(Role(Work)),
    ]
}
