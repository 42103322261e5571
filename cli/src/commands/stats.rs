//! `relevo stats`: a row of totals for each group of attempts.

use relevo_core::Result;
use relevo_projections::stats::{Percentiles, Stats};
use relevo_protocol::past::StatsRequest;

use super::arguments::pin_period;
use super::context::Context;
use crate::output::{Table, brief_span, count, print_json, say, with_spinner};

const HEADER: [&str; 13] = [
    "",
    "RUNS",
    "CARDS",
    "TRIES",
    "DONE",
    "FIRST TRY",
    "RESCUES",
    "FALLBACK",
    "WAIT 50/90/99",
    "RUN 50/90/99",
    "TOKENS IN/OUT",
    "COST",
    "FAILURES",
];

/// Prints the totals, and under them what the table cannot say.
pub fn run(context: &Context, mut request: StatsRequest) -> Result<()> {
    pin_period(&mut request.since, &mut request.until)?;
    let client = context.client()?;
    let groups: Vec<Stats> = with_spinner("adding up", || client.get("/v1/stats", &request))?;
    if context.wants_json() {
        print_json(groups);
        return Ok(());
    }
    let mut table = Table::new(&HEADER, 1);
    for stats in &groups {
        table.row(row(stats));
    }
    table.print();
    if groups.is_empty() {
        say("no attempts match");
    }
    for stats in groups.iter().filter(|stats| stats.stuck > 0) {
        let cards = count(stats.stuck, "card");
        say(format!("stuck in {}: {cards}", stats.group));
    }
    for stats in groups.iter().filter(|stats| stats.reused > 0) {
        say(format!(
            "reused in {}: {}, which saved ${:.2} and {}",
            stats.group,
            count(stats.reused, "attempt"),
            stats.saved_usd,
            brief_span(stats.saved_ms)
        ));
    }
    if groups.iter().any(|stats| stats.unknown_cost > 0) {
        say("+? marks a cost that leaves out attempts whose cost is unknown");
    }
    Ok(())
}

fn row(stats: &Stats) -> [String; HEADER.len()] {
    [
        stats.group.clone(),
        stats.runs.to_string(),
        stats.cards.to_string(),
        stats.attempts.to_string(),
        stats.done.to_string(),
        percentage(stats.first_try_success),
        stats.rescues.to_string(),
        percentage(stats.fallback_share),
        spread(stats.wait_ms.as_ref()),
        spread(stats.run_ms.as_ref()),
        tokens(stats),
        cost(stats),
        failures(stats),
    ]
}

fn percentage(share: Option<f64>) -> String {
    match share {
        Some(share) => format!("{:.0}%", share * 100.0),
        None => String::new(),
    }
}

fn spread(millis: Option<&Percentiles>) -> String {
    match millis {
        Some(millis) => [millis.p50, millis.p90, millis.p99]
            .map(brief_span)
            .join(" "),
        None => String::new(),
    }
}

/// Only a group in which an agent ran has a share of fallbacks.
fn has_agents(stats: &Stats) -> bool {
    stats.fallback_share.is_some()
}

fn tokens(stats: &Stats) -> String {
    if !has_agents(stats) {
        return String::new();
    }
    format!("{} {}", stats.input_tokens, stats.output_tokens)
}

fn cost(stats: &Stats) -> String {
    if !has_agents(stats) {
        return String::new();
    }
    let decimals = if stats.usd < 1.0 { 4 } else { 2 };
    let doubt = if stats.unknown_cost > 0 { "+?" } else { "" };
    format!("${:.decimals$}{doubt}", stats.usd)
}

fn failures(stats: &Stats) -> String {
    let by_code: Vec<_> = stats
        .top_failures
        .iter()
        .map(|failures| format!("{} {}", failures.count, failures.code))
        .collect();
    by_code.join(", ")
}
