//! Every operation, written once behind the `/v1` router. Commands reach it through the [`Client`].

mod alerts;
mod call;
mod cards;
mod client;
mod flows;
mod memory;
mod past;
mod retries;
mod rights;
mod server;
mod skills;
mod socket;
mod store;
mod views;
mod work;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
pub use cards::Imported;
pub use client::{Client, card_route, route};
pub use flows::Record as FlowRecord;
pub use memory::{LOOP, MemoryFile, NewNote, RecallQuery};
pub use past::{EventFilter, EventQuery, LineageQuery, RowQuery, StatsRequest};
pub use retries::{Retried, RetryFilter};
pub use server::{Server, runtime};
pub use skills::SkillText;
pub use store::Verified;
pub use views::CardPage;

use self::call::operation;
use crate::host::Host;

fn router(host: Arc<Host>) -> Router {
    Router::new()
        .route("/v1/cards", get(operation(views::list)).post(operation(cards::add)))
        .route("/v1/cards/{card}", get(operation(views::show)).patch(operation(cards::edit)))
        .route("/v1/cards/{card}/why", get(operation(views::why)))
        .route("/v1/cards/{card}/{verb}", post(operation(cards::steer)))
        .route("/v1/imports", post(operation(cards::import)))
        .route("/v1/claims", post(operation(work::claim)))
        .route("/v1/attempt/heartbeat", post(operation(work::heartbeat)))
        .route("/v1/attempt/milestone", post(operation(work::milestone)))
        .route("/v1/attempt/{verb}", post(operation(work::end)))
        .route("/v1/attempt/skills", get(operation(skills::search)).post(operation(skills::load)))
        .route("/v1/skills/used", get(operation(skills::used)))
        .route("/v1/memory", get(operation(memory::load)))
        .route("/v1/memory/notes", post(operation(memory::save)))
        .route("/v1/memory/init", post(operation(memory::init)))
        .route("/v1/memory/loop", post(operation(memory::start_loop)))
        .route("/v1/board", get(operation(views::board)))
        .route("/v1/events", get(operation(past::events)))
        .route("/v1/rows", get(operation(past::rows)))
        .route("/v1/stats", get(operation(past::stats)))
        .route("/v1/lineage", get(operation(past::lineage)))
        .route("/v1/contents/{hash}", get(call::download(past::content)))
        .route("/v1/cards/{card}/attempts", get(operation(past::attempts)))
        .route("/v1/cards/{card}/plan", get(operation(past::recorded_plan)))
        .route("/v1/retries", post(operation(retries::retry_all)))
        .route("/v1/backups", post(operation(store::back_up)))
        .route("/v1/gc", post(operation(store::collect)))
        .route("/v1/flows", get(operation(flows::records)))
        .route("/v1/flows/{flow}/plan", post(operation(flows::plan)))
        .route("/v1/flows/{flow}/runs", post(operation(flows::start)))
        .route("/v1/health", get(operation(alerts::health)))
        .route("/v1/alerts", get(operation(alerts::list)))
        .route("/v1/alerts/ack", post(operation(alerts::acknowledge)))
        .route("/v1/pause", post(operation(store::pause)))
        .route("/v1/resume", post(operation(store::resume)))
        .route("/v1/activity", post(operation(store::activity)))
        .route("/v1/holder", get(operation(store::holder)))
        .route("/v1/verify", post(operation(store::verify)))
        .route("/v1/rebuild", post(operation(store::rebuild)))
        .fallback(call::no_route)
        .with_state(host)
}
