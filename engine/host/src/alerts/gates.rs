//! The conditions that hold agents back: a harness that is down, and a budget that is spent.

use std::collections::BTreeMap;

use chrono::{Local, NaiveTime};
use relevo_core::internal::*;
use relevo_core::{Engine, Result};
use relevo_definitions::agents::Agent;
use relevo_definitions::library::Library;
use relevo_definitions::settings::{Budget, Settings};
use relevo_definitions::workspace::Workspace;

use super::Finding;
use crate::agents::usable;

pub const KINDS: &[&str] = &["harness", "budget"];

pub fn findings(engine: &Engine, workspace: &Workspace) -> Result<Vec<Finding>> {
    let midnight = Local::now()
        .with_time(NaiveTime::MIN)
        .earliest()
        .map_or_else(|| Time::now() - Span::from_secs(86_400), Time::from);
    let (outages, total, wanted) = engine.look(move |state| {
        let wanted: Vec<_> = state
            .wanted_agents()
            .into_iter()
            .map(|name| (state.spent_since(midnight, Some(&name)), name))
            .collect();
        let mut outages = state.outages().clone();
        outages.retain(|name, _| {
            name.split_once('@')
                .is_none_or(|(_, at)| state.workers().any(|worker| worker.name == at))
        });
        (outages, state.spent_since(midnight, None), wanted)
    })?;
    let (settings, entries) = (
        workspace.settings.current(),
        if wanted.is_empty() {
            Vec::new()
        } else {
            workspace.agents.entries()
        },
    );
    let mut down: BTreeMap<_, _> = outages
        .iter()
        .map(|(name, outage)| (name.clone(), harness_down(name, outage, &settings)))
        .collect();
    let (mut day, mut budgets) = (
        budget_spent(
            "budget:day",
            "today's budget",
            "[budget] in relevo.toml",
            settings.budget,
            total,
        ),
        Vec::new(),
    );
    for (spent, name) in wanted {
        let Ok(agent) = Library::<Agent>::find(&entries, &name) else {
            continue;
        };
        let own = Budget {
            usd_per_day: agent.usd_per_day,
            attempts_per_day: agent.attempts_per_day,
        };
        let mut own = budget_spent(
            &format!("budget:agent:{name}"),
            &format!("today's budget of the agent `{name}`"),
            &agent.file,
            own,
            spent,
        );
        let harnesses = usable(&agent, &settings, None).unwrap_or_default();
        let all_down = harnesses.first().filter(|_| {
            harnesses
                .iter()
                .all(|choice| outages.contains_key(&choice.name))
        });
        let gates = all_down
            .and_then(|first| down.get_mut(&first.name))
            .into_iter()
            .chain(&mut day)
            .chain(&mut own);
        gates.for_each(|gate| gate.parks.push(Executor::Agent(name.clone())));
        budgets.extend(own);
    }
    // A budget that holds nothing back is no trouble yet.
    Ok(down
        .into_values()
        .chain(day.filter(|day| !day.parks.is_empty()))
        .chain(budgets)
        .collect())
}

fn harness_down(name: &str, outage: &Outage, settings: &Settings) -> Finding {
    let (harness, worker) = name
        .split_once('@')
        .map_or((name, None), |(harness, worker)| (harness, Some(worker)));
    let kind = settings
        .harness_named(harness)
        .map(|harness| harness.kind())
        .unwrap_or_default();
    let cure = match outage.reason.code {
        Code::NotSignedIn => kind.how_to_sign_in(),
        Code::UsageLimit => "wait for the limit to reset, or raise it",
        Code::HarnessMissing => "install it, and check the server's PATH with `relevo doctor`",
        Code::Overloaded | Code::Unreachable => "check its service and the network",
        _ => "run its command by hand to see why it dies",
    };
    let until = outage
        .until
        .map(|reset| format!(", until {reset}"))
        .unwrap_or_default();
    let reason = Reason::new(
        Code::HarnessDown,
        format!(
            "the harness `{name}` is down since {}{until}: {}",
            outage.since, outage.reason.message
        ),
    );
    let hint = match worker {
        Some(worker) => format!(
            "on `{worker}`, {}; a card tries it now and then",
            cure.replace("server", "worker")
        ),
        None => format!("{cure}; it is probed, and comes back by itself"),
    };
    let (key, reason) = (format!("harness:{name}"), reason.with_hint(hint));
    if outage.until.is_some() {
        Finding::attention(key, reason)
    } else {
        Finding::broken(key, reason)
    }
}

fn budget_spent(
    key: &str,
    whose: &str,
    place: &str,
    budget: Budget,
    spent: Spent,
) -> Option<Finding> {
    let dollars = budget
        .usd_per_day
        .filter(|&limit| spent.usd >= limit)
        .map(|limit| format!("${limit}"));
    let attempts = budget
        .attempts_per_day
        .filter(|&limit| spent.attempts >= limit.into())
        .map(|limit| format!("{limit} attempts"));
    let reason = Reason::new(
        Code::Budget,
        format!("{whose}, {}, is spent", dollars.or(attempts)?),
    );
    Some(Finding::attention(
        key,
        reason.with_hint(format!(
            "its cards go on at midnight, or once you raise it in {place}"
        )),
    ))
}
