//! Metrics for Prometheus. They cost the same however large the board is.

use std::collections::BTreeMap;

use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};
use relevo_core::internal::{Source, State};
use relevo_core::{CardState, Error, Result, Severity, Span, Time};
use relevo_definitions::stamp::Stamp;

use crate::board::OpenBoard;
use crate::services::canary::canary_file;

/// The media type of [`text`].
pub const MEDIA_TYPE: &str = prometheus::TEXT_FORMAT;

/// All metrics, in the text format. `responses` counts the edge's answers by their HTTP status.
pub fn text(board: &OpenBoard, responses: BTreeMap<u16, u64>) -> Result<String> {
    let metrics = board.engine.look(of_board)?;
    let canary = Stamp::of(&canary_file(&board.workspace))
        .map_or(0.0, |stamp| seconds(stamp.changed().millis()));
    metrics.gauge(
        "canary_timestamp_seconds",
        "When the last good round ended.",
        canary,
    );
    let counter = metrics.counters(
        "http_responses_total",
        "Responses over the network since the server started.",
        &["status"],
    );
    for (status, count) in responses {
        counter
            .with_label_values(&[status.to_string()])
            .inc_by(count as f64);
    }
    TextEncoder::new()
        .encode_to_string(&metrics.0.gather())
        .map_err(|error| Error::unavailable(format!("the metrics cannot be written: {error}")))
}

fn of_board(state: &State) -> Metrics {
    let metrics = Metrics(Registry::new());
    metrics
        .counters("events_total", "Events in the log.", &[])
        .with_label_values(NO_LABELS)
        .inc_by(state.seq() as f64);
    add_cards(&metrics, state);
    add_trouble(&metrics, state);
    let spent = state.spent_since(Time::now() - Span::from_secs(86_400), None);
    metrics.gauge(
        "usd_last_day",
        "Dollars that agents are known to have spent in 24 hours.",
        spent.usd,
    );
    let successes = metrics.gauges(
        "flow_success_timestamp_seconds",
        "When each flow last succeeded.",
        &["flow"],
    );
    for (flow, mark) in state.flow_marks() {
        if let Some(time) = mark.last_success {
            successes
                .with_label_values(&[flow])
                .set(seconds(time.millis()));
        }
    }
    metrics
}

fn add_cards(metrics: &Metrics, state: &State) {
    let cards = metrics.gauges("cards", "Cards in each state.", &["state"]);
    for each in CardState::ALL {
        cards
            .with_label_values(&[each.to_string()])
            .set(state.in_state(each).len() as f64);
    }
    metrics.gauge(
        "cards_stuck",
        "Pending cards behind one that failed or was cancelled.",
        state.stuck().len() as f64,
    );
    let ready = metrics.gauges("cards_ready", "Cards that could start now.", &["executor"]);
    let unclaimed = metrics.gauges(
        "unclaimed_seconds",
        "How long ready cards have gone without a claim.",
        &["executor"],
    );
    // An executor has a lane for each set of tags that its cards need.
    for (card, count, since) in state.ready_lanes() {
        let executor = [state.status(card).executor.to_string()];
        ready.with_label_values(&executor).add(count as f64);
        let longest = unclaimed.with_label_values(&executor);
        longest.set(
            longest
                .get()
                .max(seconds(Time::now().since(since).millis() as i64)),
        );
    }
}

fn add_trouble(metrics: &Metrics, state: &State) {
    let alerts = metrics.gauges(
        "alerts",
        "Open alerts that count against health.",
        &["severity"],
    );
    let attention = alerts.with_label_values(&["attention"]);
    let broken = alerts.with_label_values(&["broken"]);
    for condition in state.conditions() {
        if condition.severity == Severity::Broken {
            broken.inc();
        } else if !condition.acknowledged {
            attention.inc();
        }
    }
    let down = metrics.gauges(
        "harness_down",
        "1 for each harness that is down.",
        &["harness"],
    );
    for harness in state.outages().keys() {
        down.with_label_values(&[harness]).set(1.0);
    }
    let is_paused = state.pauses().any(|(flow, _)| flow.is_none());
    metrics.gauge(
        "paused",
        "1 while the whole board is paused.",
        is_paused.into(),
    );
}

fn seconds(millis: i64) -> f64 {
    millis as f64 / 1000.0
}

const NO_LABELS: &[&str] = &[];
/// The library refuses only a name that is malformed or taken, and the names here are constants.
const VALID: &str = "a metric has a valid name of its own";

/// The metrics of one scrape.
struct Metrics(Registry);

impl Metrics {
    fn gauge(&self, name: &str, help: &str, value: f64) {
        self.gauges(name, help, &[])
            .with_label_values(NO_LABELS)
            .set(value);
    }

    fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> GaugeVec {
        let gauges = GaugeVec::new(Opts::new(name, help).namespace("relevo"), labels).expect(VALID);
        self.0.register(Box::new(gauges.clone())).expect(VALID);
        gauges
    }

    fn counters(&self, name: &str, help: &str, labels: &[&str]) -> CounterVec {
        let counters =
            CounterVec::new(Opts::new(name, help).namespace("relevo"), labels).expect(VALID);
        self.0.register(Box::new(counters.clone())).expect(VALID);
        counters
    }
}
