//! Retrying every card that some filters select.

use relevo_core::internal::{Command, Filter, Request, Source, Steer};
use relevo_core::{Card, CardId, CardState, Change, Code, Error, ErrorKind, Event, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::past::past_time;

#[derive(clap::Args, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Instead of an ID, every failed card that matches")]
pub struct RetryFilter {
    /// With no other filter: all of them
    #[arg(long)]
    pub all: bool,
    /// Take cancelled cards instead of failed ones
    #[arg(long)]
    pub cancelled: bool,
    /// Ended from this time on
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Ended before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// With this reason code, like exit_status
    #[arg(long, value_parser = crate::commands::named::<Code>)]
    pub code: Option<Code>,
    /// With this in the reason's message, in any letter case
    #[arg(long)]
    pub text: Option<String>,
    /// Of this flow
    #[arg(long, value_name = "NAME")]
    pub flow: Option<String>,
    /// Of this agent
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Last run on this harness
    #[arg(long, value_name = "NAME")]
    pub harness: Option<String>,
    /// With this label
    #[arg(long)]
    pub label: Option<String>,
    /// Only list them
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Retried {
    pub id: CardId,
    pub title: String,
    /// Why it was not retried.
    pub refused: Option<String>,
}

pub fn retry_all(call: &Call, filter: RetryFilter) -> Result<Vec<Retried>> {
    call.require_not_agent()?;
    if filter
        == (RetryFilter {
            dry_run: filter.dry_run,
            ..RetryFilter::default()
        })
    {
        return Err(Error::invalid("there is no card and no filter")
            .with_hint("name a card, a filter like --since 2h, or --all"));
    }
    let (mut retried, engine) = (Vec::new(), &call.host.engine);
    for (id, title) in select(call, &filter)? {
        // One before it may have reopened it already.
        let is_due = !filter.dry_run && engine.look(move |state| state.state_of(id).has_ended())?;
        let request = Request {
            actor: call.actor.clone(),
            id: call
                .request_id
                .as_ref()
                .map(|request| format!("{request} {id}")),
            command: Command::Steer(id, Steer::Retry),
        };
        let refused = match is_due.then(|| engine.submit(request)) {
            Some(Err(error)) if error.kind() != ErrorKind::Refused => return Err(error),
            answer => answer.and_then(Result::err).map(|error| error.to_string()),
        };
        retried.push(Retried { id, title, refused });
    }
    Ok(retried)
}

fn select(call: &Call, filter: &RetryFilter) -> Result<Vec<(CardId, String)>> {
    let (since, until) = (
        past_time(filter.since.clone())?,
        past_time(filter.until.clone())?,
    );
    let state = if filter.cancelled {
        CardState::Cancelled
    } else {
        CardState::Failed
    };
    let ended = Filter {
        state: Some(state),
        flow: filter.flow.clone(),
        label: filter.label.clone(),
        ..Filter::default()
    };
    let matches = |card: &Card| {
        let reason = card.reason.clone().unwrap_or_default();
        // Retrying a parent would take along children that no filter chose; retrying a child reopens its parent.
        (reason.code != Code::ChildFailed || filter.code.is_some())
            && filter.code.is_none_or(|code| reason.code == code)
            && filter
                .text
                .as_ref()
                .is_none_or(|text| reason.message.to_lowercase().contains(&text.to_lowercase()))
            && (filter.agent.is_none() || filter.agent == card.fields.agent)
            && filter.harness.as_ref().is_none_or(|name| {
                card.brief
                    .as_ref()
                    .is_some_and(|brief| brief.harness == *name)
            })
    };
    let (mut selected, mut after) = (Vec::new(), Some(0));
    while let Some(from) = after {
        let (cards, next) = call.host.engine.page(&ended, from, 1000)?;
        for card in cards
            .into_iter()
            .filter(|card| !card.fields.reviews && matches(card))
        {
            let dossier = call.host.engine.dossier(card.id.into())?;
            let ending = dossier.history.iter().rfind(|event| {
                matches!(
                    event.change,
                    Change::Failed { .. } | Change::Cancelled { .. }
                )
            });
            let is_wanted = |ending: &&Event| {
                since.is_none_or(|since| ending.time >= since)
                    && until.is_none_or(|until| ending.time < until)
                    && !matches!(
                        ending.change,
                        Change::Cancelled {
                            key_freed: true,
                            ..
                        }
                    )
            };
            selected.extend(
                ending
                    .filter(is_wanted)
                    .map(|_| (card.id, card.fields.title)),
            );
        }
        after = next;
    }
    Ok(selected)
}
