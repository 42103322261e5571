//! The conditions that hold agents back: a harness that is down, and a budget that is spent.
//!
//! Each of these findings names the agents that it parks. The rules start no card of a parked
//! agent, so the dispatcher itself needs to know nothing of outages or budgets.

use std::collections::BTreeMap;

use chrono::{Local, NaiveTime};
use relevo_core::internal::{Outage, Source, Spent, State};
use relevo_core::{Code, Engine, Executor, Reason, Result, Span, Time};
use relevo_definitions::agents::Agent;
use relevo_definitions::library::Library;
use relevo_definitions::settings::{Budget, Settings};
use relevo_definitions::workspace::Workspace;

use super::finding::Finding;
use crate::agents::{outage_holding, usable};

/// The kinds of alert that this module raises.
pub(super) const KINDS: &[&str] = &["harness", "budget"];

/// What the state knows that can close a gate.
struct Facts {
    /// By `HARNESS`, or by `HARNESS@WORKER` for one on a remote worker.
    outages: BTreeMap<String, Outage>,
    spent_today: Spent,
    wanted: Vec<WantedAgent>,
}

/// An agent that has cards to start.
struct WantedAgent {
    name: String,
    spent_today: Spent,
}

/// The gates that are closed, each with the agents that it holds back.
pub(super) fn findings(engine: &Engine, workspace: &Workspace) -> Result<Vec<Finding>> {
    let midnight = last_midnight();
    let facts = engine.look(move |state| Facts::of(state, midnight))?;
    let settings = workspace.settings.current();
    // Listing the profiles reads the disk, which most passes have no need of.
    let profiles = if facts.wanted.is_empty() {
        Vec::new()
    } else {
        workspace.agents.entries()
    };

    let mut harnesses = BTreeMap::new();
    for (name, outage) in &facts.outages {
        harnesses.insert(name, harness_down(name, outage, &settings));
    }
    let mut days_budget = days_budget_spent(&settings, facts.spent_today);
    let mut agents_budgets = Vec::new();
    for wanted in facts.wanted {
        // The cards of an agent whose profile is missing or broken are blocked, and say why.
        let Ok(agent) = Library::<Agent>::find(&profiles, &wanted.name) else {
            continue;
        };
        let executor = Executor::Agent(wanted.name.clone());
        if let Some(harness) = first_if_all_down(&agent, &settings, &facts.outages)
            && let Some(finding) = harnesses.get_mut(&harness)
        {
            finding.parks.push(executor.clone());
        }
        if let Some(finding) = &mut days_budget {
            finding.parks.push(executor.clone());
        }
        if let Some(mut finding) = agents_budget_spent(&agent, &wanted) {
            finding.parks.push(executor);
            agents_budgets.push(finding);
        }
    }

    let mut findings: Vec<_> = harnesses.into_values().collect();
    // A budget that holds nothing back is no trouble yet.
    findings.extend(days_budget.filter(|finding| !finding.parks.is_empty()));
    findings.extend(agents_budgets);
    Ok(findings)
}

impl Facts {
    fn of(state: &State, midnight: Time) -> Self {
        let mut outages = state.outages().clone();
        // The outage of a worker that has left concerns nobody.
        outages.retain(|_, outage| match outage.harness.split_once('@') {
            Some((_, at)) => state.workers().any(|worker| worker.name == at),
            None => true,
        });
        let mut wanted = Vec::new();
        for name in state.wanted_agents() {
            let spent_today = state.spent_since(midnight, Some(&name));
            wanted.push(WantedAgent { name, spent_today });
        }
        Self {
            outages,
            spent_today: state.spent_since(midnight, None),
            wanted,
        }
    }
}

fn last_midnight() -> Time {
    match Local::now().with_time(NaiveTime::MIN).earliest() {
        Some(midnight) => Time::from(midnight),
        // In some zones the clocks skip midnight when summer time begins.
        None => Time::now() - Span::from_secs(86_400),
    }
}

/// The key of the outage of the agent's first harness, if that and all its fallbacks are down for it.
fn first_if_all_down(
    agent: &Agent,
    settings: &Settings,
    outages: &BTreeMap<String, Outage>,
) -> Option<String> {
    // The cards of an agent with no usable harness are blocked, and say why.
    let choices = usable(agent, settings, None).ok()?;
    let holding = choices
        .iter()
        .map(|choice| outage_holding(outages, &choice.name, choice.model_for(agent)));
    let holding: Vec<_> = holding.collect::<Option<_>>()?;
    holding.first().map(|(key, _)| (*key).clone())
}

fn harness_down(key: &str, outage: &Outage, settings: &Settings) -> Finding {
    let name = &outage.harness;
    let model = outage
        .held_model()
        .map(|model| format!("the model `{model}` of "))
        .unwrap_or_default();
    let until = match outage.until {
        Some(reset) => format!(", until {reset}"),
        None => String::new(),
    };
    let message = format!(
        "{model}the harness `{name}` is down since {}{until}: {}",
        outage.since, outage.reason.message
    );
    let hint = match name.split_once('@') {
        Some((harness, worker)) => {
            let cure = cure(harness, outage, settings).replace("server", "worker");
            format!("on `{worker}`, {cure}; a card tries it now and then")
        }
        None => {
            let cure = cure(name, outage, settings);
            format!("{cure}; it is probed, and comes back by itself")
        }
    };
    let key = format!("harness:{key}");
    let reason = Reason::new(Code::HarnessDown, message).with_hint(hint);
    // A limit with a known reset passes without anyone's help.
    if outage.until.is_some() {
        Finding::attention(key, reason)
    } else {
        Finding::broken(key, reason)
    }
}

/// What a person can do about an outage.
fn cure(harness: &str, outage: &Outage, settings: &Settings) -> &'static str {
    // A harness that only a worker defines gets the advice that fits any.
    let kind = settings
        .harness_named(harness)
        .map(|harness| harness.kind())
        .unwrap_or_default();
    match outage.reason.code {
        Code::NotSignedIn => kind.how_to_sign_in(),
        Code::UsageLimit => "wait for the limit to reset, or raise it",
        Code::HarnessMissing => "install it, and check the server's PATH with `relevo doctor`",
        Code::Overloaded | Code::Unreachable => "check its service and the network",
        _ => "run its command by hand to see why it dies",
    }
}

fn days_budget_spent(settings: &Settings, spent: Spent) -> Option<Finding> {
    let limit = limit_reached(settings.budget, spent)?;
    let message = format!("today's budget, {limit}, is spent");
    let reason = budget_reason(message, "[budget] in relevo.toml");
    Some(Finding::attention("budget:day", reason))
}

fn agents_budget_spent(agent: &Agent, wanted: &WantedAgent) -> Option<Finding> {
    let budget = Budget {
        usd_per_day: agent.usd_per_day,
        attempts_per_day: agent.attempts_per_day,
    };
    let limit = limit_reached(budget, wanted.spent_today)?;
    let name = &wanted.name;
    let message = format!("today's budget of the agent `{name}`, {limit}, is spent");
    let reason = budget_reason(message, &agent.file);
    Some(Finding::attention(format!("budget:agent:{name}"), reason))
}

/// The limit that has been reached, in words.
fn limit_reached(budget: Budget, spent: Spent) -> Option<String> {
    if let Some(limit) = budget.usd_per_day
        && spent.usd >= limit
    {
        return Some(format!("${limit}"));
    }
    if let Some(limit) = budget.attempts_per_day
        && spent.attempts >= limit.into()
    {
        return Some(format!("{limit} attempts"));
    }
    None
}

/// `place` is where the budget is set.
fn budget_reason(message: String, place: &str) -> Reason {
    let hint = format!("its cards go on at midnight, or once you raise it in {place}");
    Reason::new(Code::Budget, message).with_hint(hint)
}
