//! Metrics in Prometheus's text format. They cost the same however large the board is.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use relevo_core::internal::{Severity, Source, State};
use relevo_core::{CardState, Result, Span, Time};
use relevo_definitions::stamp::Stamp;
use relevo_service::canary::canary_file;

use super::call::Call;
use super::operation::{Content, Nothing};

pub const MEDIA_TYPE: &str = "text/plain; version=0.0.4";

#[derive(Default)]
struct Page(String);

impl Page {
    fn labelled(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (String, f64)>,
    ) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        let _ = writeln!(
            self.0,
            "# HELP relevo_{name} {help}\n# TYPE relevo_{name} {kind}"
        );
        for (which, value) in values {
            let which = which
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n");
            let _ = writeln!(
                self.0,
                "relevo_{name}{} {value}",
                if label.is_empty() {
                    String::new()
                } else {
                    format!("{{{label}=\"{which}\"}}")
                }
            );
        }
    }

    fn single(&mut self, name: &str, help: &str, value: f64) {
        self.labelled(name, help, "", [(String::new(), value)]);
    }
}

pub fn text(call: &Arc<Call>, _: Nothing) -> Result<Content> {
    let host = &call.host;
    let mut page = host.engine.look(of_board)?;
    let canary = Stamp::of(&canary_file(&host.workspace))
        .map_or(0.0, |stamp| stamp.changed().millis() as f64 / 1000.0);
    page.single(
        "canary_timestamp_seconds",
        "When the last good round ended.",
        canary,
    );
    let responses = host
        .vitals
        .responses()
        .into_iter()
        .map(|(status, count)| (status.to_string(), count as f64));
    page.labelled(
        "http_responses_total",
        "Responses over the network since the server started.",
        "status",
        responses,
    );
    Ok(Content {
        media_type: MEDIA_TYPE,
        body: page.0.into(),
    })
}

fn of_board(state: &State) -> Page {
    let mut page = Page::default();
    page.single("events_total", "Events in the log.", state.seq() as f64);
    page.labelled(
        "cards",
        "Cards in each state.",
        "state",
        CardState::ALL.map(|each| (each.to_string(), state.in_state(each).len() as f64)),
    );
    page.single(
        "cards_stuck",
        "Pending cards behind one that failed or was cancelled.",
        state.stuck().len() as f64,
    );
    let mut ready = BTreeMap::<_, (f64, f64)>::new();
    for (card, count, since) in state.ready_lanes() {
        let (cards, waited) = ready
            .entry(state.status(card).executor.to_string())
            .or_default();
        (*cards, *waited) = (
            *cards + count as f64,
            waited.max(Time::now().since(since).millis() as f64 / 1000.0),
        );
    }
    page.labelled(
        "cards_ready",
        "Cards that could start now.",
        "executor",
        ready.iter().map(|(name, lane)| (name.clone(), lane.0)),
    );
    page.labelled(
        "unclaimed_seconds",
        "How long ready cards have gone without a claim.",
        "executor",
        ready.into_iter().map(|(name, lane)| (name, lane.1)),
    );
    let open = |severity| {
        state
            .conditions()
            .filter(|open| {
                open.severity == severity && (severity == Severity::Broken || !open.acknowledged)
            })
            .count() as f64
    };
    page.labelled(
        "alerts",
        "Open alerts that count against health.",
        "severity",
        [
            ("attention".to_owned(), open(Severity::Attention)),
            ("broken".to_owned(), open(Severity::Broken)),
        ],
    );
    page.labelled(
        "harness_down",
        "1 for each harness that is down.",
        "harness",
        state.outages().keys().map(|name| (name.clone(), 1.0)),
    );
    page.single(
        "paused",
        "1 while the whole board is paused.",
        f64::from(state.pauses().any(|(flow, _)| flow.is_none())),
    );
    page.single(
        "usd_last_day",
        "Dollars that agents are known to have spent in 24 hours.",
        state
            .spent_since(Time::now() - Span::from_secs(86_400), None)
            .usd,
    );
    let successes = state.flow_marks().iter().filter_map(|(flow, mark)| {
        Some((flow.clone(), mark.last_success?.millis() as f64 / 1000.0))
    });
    page.labelled(
        "flow_success_timestamp_seconds",
        "When each flow last succeeded.",
        "flow",
        successes,
    );
    page
}
