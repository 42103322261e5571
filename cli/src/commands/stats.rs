use relevo_core::Result;
use relevo_projections::stats::{Percentiles, Stats};

use super::context::{Context, pin_period};
use crate::output::{Table, count, print_json, say, with_spinner};
use relevo_protocol::past::StatsRequest;

pub fn run(context: &Context, mut request: StatsRequest) -> Result<()> {
    pin_period(&mut request.since, &mut request.until)?;
    let client = context.client()?;
    let groups: Vec<Stats> = with_spinner("adding up", || client.get("/v1/stats", &request))?;
    if context.json {
        print_json(groups);
        return Ok(());
    }
    let header = [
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
    let mut table = Table::new(&header, 1);
    groups.iter().for_each(|stats| table.row(row(stats)));
    table.print();
    if groups.is_empty() {
        say("no attempts match");
    }
    for stats in groups.iter().filter(|stats| stats.stuck > 0) {
        say(format!(
            "stuck in {}: {}",
            stats.group,
            count(stats.stuck, "card")
        ));
    }
    if groups.iter().any(|stats| stats.unknown_cost > 0) {
        say("+? marks a cost that leaves out attempts whose cost is unknown");
    }
    Ok(())
}

fn row(stats: &Stats) -> Vec<String> {
    let share = |share: Option<f64>| {
        share
            .map(|share| format!("{:.0}%", share * 100.0))
            .unwrap_or_default()
    };
    let spread = |spread: &Option<Percentiles>| {
        spread
            .iter()
            .flat_map(|p| [p.p50, p.p90, p.p99])
            .map(brief_span)
            .collect::<Vec<_>>()
            .join(" ")
    };
    let of_agents = |text: String| {
        if stats.fallback_share.is_some() {
            text
        } else {
            String::new()
        }
    };
    vec![
        stats.group.clone(),
        stats.runs.to_string(),
        stats.cards.to_string(),
        stats.attempts.to_string(),
        stats.done.to_string(),
        share(stats.first_try_success),
        stats.rescues.to_string(),
        share(stats.fallback_share),
        spread(&stats.wait_ms),
        spread(&stats.run_ms),
        of_agents(format!("{} {}", stats.input_tokens, stats.output_tokens)),
        of_agents(format!(
            "${:.*}{}",
            if stats.usd < 1.0 { 4 } else { 2 },
            stats.usd,
            if stats.unknown_cost > 0 { "+?" } else { "" }
        )),
        stats
            .top_failures
            .iter()
            .map(|failures| format!("{} {}", failures.count, failures.code))
            .collect::<Vec<_>>()
            .join(", "),
    ]
}

fn brief_span(millis: u64) -> String {
    let units = [
        (86_400_000, "d"),
        (3_600_000, "h"),
        (60_000, "m"),
        (1000, "s"),
    ];
    let unit = units.into_iter().find(|(size, _)| millis >= *size);
    unit.map_or_else(
        || format!("{millis}ms"),
        |(size, unit)| format!("{:.1}{unit}", millis as f64 / size as f64),
    )
}
