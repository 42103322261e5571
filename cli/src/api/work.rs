//! What a worker says: signs of life and endings.

use relevo_core::internal::*;
use relevo_core::{Card, Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::Call;
use super::operation::Nothing;
use super::views::card_now;

pub fn heartbeat(call: &Call, _: Nothing) -> Result<Card> {
    sign_of_life(call, Command::Heartbeat(call.attempt()?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MilestoneBody {
    text: String,
    /// The tool that it uses for that
    tool: Option<String>,
}

pub fn milestone(call: &Call, MilestoneBody { text, tool }: MilestoneBody) -> Result<Card> {
    let milestone = Change::Milestone {
        text: required(call, Some(text))?,
        tool: tool.map(|tool| call.redact(&tool)),
    };
    sign_of_life(call, Command::Record(call.attempt()?, milestone))
}

fn sign_of_life(call: &Call, command: Command) -> Result<Card> {
    let attempt = call.attempt()?;
    end_if_overdue(call, &call.host.engine.dossier(attempt.card.into())?)?;
    call.host.open_with_milestone(attempt, None)?;
    call.submit(command)?;
    call.host.folder(attempt).sign_of_life();
    card_now(call, attempt.card.into())
}

/// No keeper watches an outside worker, so its `timeout` is enforced when it next reports.
fn end_if_overdue(call: &Call, card: &Dossier) -> Result<()> {
    let attempt = call.attempt()?;
    if let (
        Some(
            claim @ Event {
                change:
                    Change::Claimed {
                        lease: Some(_),
                        worker: None,
                        ..
                    },
                ..
            },
        ),
        Some(limit),
    ) = (card.claim(), card.claimed_fields().timeout)
        && (card.status.state, card.status.attempts) == (CardState::Running, attempt.number)
        && Time::now().since(claim.time) > limit
    {
        let reason = Reason::new(
            Code::Timeout,
            format!("its worker was still at it after its timeout of {limit}"),
        );
        call.host.engine.command(
            &Actor::engine(),
            Command::End(attempt, Verdict::Failed(reason)),
        )?;
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompleteBody {
    pub summary: Option<String>,
    /// Files that could not be named in advance, from the card's folder
    #[serde(default)]
    pub outputs: Vec<String>,
}

pub fn complete(call: &Call, CompleteBody { summary, outputs }: CompleteBody) -> Result<Card> {
    validate(&CardSpec {
        outputs: outputs.clone(),
        ..CardSpec::titled("the added outputs")
    })?;
    call.require_own_files(&outputs)?;
    finish(
        call,
        Intent::Complete {
            summary: summary.map(|summary| call.redact(&summary)),
            outputs: outputs.iter().map(|path| call.redact(path)).collect(),
        },
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Words {
    text: String,
}

pub fn end(call: &Call, Words { text }: Words) -> Result<Card> {
    let text = required(call, Some(text))?;
    finish(
        call,
        match call.verb() {
            "skip" => Intent::Skip { text },
            "fail" => Intent::Fail { text },
            _ => Intent::Ask { text },
        },
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Passing {
    agent: Option<String>,
    text: Option<String>,
}

pub fn hand_off(call: &Call, Passing { agent, text }: Passing) -> Result<Card> {
    finish(
        call,
        Intent::Handoff {
            agent: required(call, agent)?,
            text: call.redact(&text.unwrap_or_default()),
        },
    )
}

pub fn give_verdict(call: &Call, Passing { text, .. }: Passing) -> Result<Card> {
    review(
        call,
        call.attempt()?.card,
        call.verb() == "approve",
        call.redact(&text.unwrap_or_default()),
    )
}

/// `approve ID` or `reject ID` under a token: only that card's reviewer may.
pub fn review(call: &Call, reviewed: CardId, approved: bool, text: String) -> Result<Card> {
    let own = call.host.engine.dossier(call.attempt()?.card.into())?;
    if own.parent != Some(reviewed) && own.status.id != reviewed {
        return Err(not_a_reviewer());
    }
    finish(
        call,
        Intent::Review {
            approved,
            text: if approved {
                text
            } else {
                required(call, Some(text))?
            },
        },
    )
}

fn not_a_reviewer() -> Error {
    Error::refused("only a card's reviewer, or a person, can approve or reject it")
}

fn finish(call: &Call, mut intent: Intent) -> Result<Card> {
    let (host, attempt) = (&call.host, call.attempt()?);
    let card = host.engine.dossier(attempt.card.into())?;
    match (&mut intent, card.fields.reviews) {
        (Intent::Review { .. }, false) => return Err(not_a_reviewer()),
        (Intent::Complete { .. } | Intent::Skip { .. }, true) => {
            return Err(Error::refused("a review ends with `approve` or `reject`"));
        }
        (Intent::Handoff { agent, .. }, _) => {
            let own = call
                .actor
                .agent_name()
                .ok_or_else(|| Error::refused("only an agent can hand its card off"))?;
            *agent = host
                .skills_of(own, &card)?
                .spawning(&host.workspace, card.loaded_skills())
                .require(agent)?;
            host.workspace.agents.get(agent)?;
        }
        _ => {}
    }
    end_if_overdue(call, &card)?;
    let current = host.is_current(attempt)?;

    let verdict = match intent {
        intent if current && card.is_under_keeper() => {
            return sign_of_life(call, Command::Report(attempt, intent));
        }
        intent @ (Intent::Complete { .. } | Intent::Skip { .. }) if current => {
            match host.close_outside(&card, &call.actor, intent)? {
                Verdict::Failed(reason) | Verdict::Lost(reason) => {
                    let error = Error::new(
                        ErrorKind::Failed,
                        format!("card {} is not done: {}", attempt.card, reason.message),
                    );
                    host.engine
                        .command(&call.actor, Command::End(attempt, Verdict::Failed(reason)))?;
                    return Err(error.with_hint(format!(
                        "this attempt is over; `relevo why {}` says what happens next",
                        attempt.card
                    )));
                }
                verdict => verdict,
            }
        }
        // If the attempt is over, the rules accept only a repeat of its ending.
        intent => judge(attempt.card, Evidence::Declared(intent)),
    };
    call.submit(Command::End(attempt, verdict))?;
    card_now(call, attempt.card.into())
}

fn required(call: &Call, text: Option<String>) -> Result<String> {
    let text = text
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| Error::invalid("the text is blank"))?;
    Ok(call.redact(&text))
}
