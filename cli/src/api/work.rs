//! What a worker says: claims, signs of life and endings.

use relevo_core::internal::*;
use relevo_core::{Card, Error, ErrorKind, Result};
use relevo_definitions::names::unknown;
use relevo_service::planner::card_file;
use serde::Deserialize;
use serde_json::Value;

use super::call::Call;
use super::views::card_now;

pub fn claim(call: &Call) -> Result<Vec<Value>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        queue: Option<String>,
        worker: Option<String>,
        #[serde(default)]
        tags: Vec<String>,
        count: Option<usize>,
        lease: Option<Span>,
    }
    let Body { queue, worker, tags, count, lease } = call.json()?;
    let (host, defaults) = (&call.host, relevo_core::ClaimRequest::default());
    let (queue, count, lease) =
        (queue.unwrap_or(defaults.queue), count.unwrap_or(defaults.count), lease.unwrap_or(defaults.lease));
    let worker =
        Actor::worker(worker.as_deref().unwrap_or_else(|| call.actor.as_str().split_once(':').unwrap_or_default().1));
    call.require_not_agent()?;
    host.unblock_supplied()?;
    let mut claims = Vec::new();
    // A card can end before it is handed out, as when `when` skips it; the next then takes its place.
    for round in 0.. {
        let command = Command::Claim { queue: queue.clone(), tags: tags.clone(), count: count - claims.len(), lease };
        let id = call.request_id.as_ref().map(|id| format!("{id} {round}"));
        let grants = host.engine.submit(Request { actor: worker.clone(), id, command })?.into_grants();
        let attempts: Vec<_> = grants.iter().map(|grant| grant.attempt).collect();
        claims.extend(host.while_holding(&attempts, || hand_out(call, &attempts, &worker))?);
        if grants.is_empty() || claims.len() == count {
            break;
        }
    }
    Ok(claims)
}

fn hand_out(call: &Call, attempts: &[Attempt], worker: &Actor) -> Result<Vec<Value>> {
    let (engine, mut claims) = (&call.host.engine, Vec::new());
    for (card, &attempt) in
        engine.dossiers_of(attempts.iter().map(|attempt| attempt.card).collect())?.iter().zip(attempts)
    {
        if (card.status.state, card.status.attempts) != (CardState::Running, attempt.number) {
            continue;
        }
        let ended = call.host.prepare_outside(card, worker).and_then(|verdict| {
            verdict.map(|verdict| engine.command(&Actor::engine(), Command::End(attempt, verdict))).transpose()
        });
        match ended {
            Ok(None) => {
                let mut claim = card_file(engine, card)?;
                claim["token"] = engine.issue(attempt, worker).to_string().into();
                claims.push(claim);
            }
            Err(error) if error.kind() != ErrorKind::Refused => return Err(error),
            _ => {}
        }
    }
    Ok(claims)
}

pub fn heartbeat(call: &Call) -> Result<Card> {
    sign_of_life(call, Command::Heartbeat(call.attempt()?))
}

pub fn milestone(call: &Call) -> Result<Card> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        text: String,
        tool: Option<String>,
    }
    let Body { text, tool } = call.json()?;
    let milestone = Change::Milestone { text: required(call, Some(text))?, tool: tool.map(|tool| call.redact(&tool)) };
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
    if let (Some(claim @ Event { change: Change::Claimed { lease: Some(_) }, .. }), Some(limit)) =
        (card.claim(), card.claimed_fields().timeout)
        && (card.status.state, card.status.attempts) == (CardState::Running, attempt.number)
        && Time::now().since(claim.time) > limit
    {
        let reason = Reason::new(Code::Timeout, format!("its worker was still at it after its timeout of {limit}"));
        call.host.engine.command(&Actor::engine(), Command::End(attempt, Verdict::Failed(reason)))?;
    }
    Ok(())
}

pub fn end(call: &Call) -> Result<Card> {
    finish(call, intent(call)?)
}

/// `approve ID` or `reject ID` under a token: only that card's reviewer may.
pub fn review(call: &Call, reviewed: CardId, approved: bool, text: String) -> Result<Card> {
    let own = call.host.engine.dossier(call.attempt()?.card.into())?;
    if own.parent != Some(reviewed) && own.status.id != reviewed {
        return Err(not_a_reviewer());
    }
    finish(call, Intent::Review { approved, text: if approved { text } else { required(call, Some(text))? } })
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
            let own = call.actor.agent_name().ok_or_else(|| Error::refused("only an agent can hand its card off"))?;
            *agent = host.skills_of(own, &card)?.spawning(&host.workspace, card.loaded_skills()).require(agent)?;
            host.workspace.agents.get(agent)?;
        }
        _ => {}
    }
    end_if_overdue(call, &card)?;
    let current = host.is_current(attempt)?;
    let under_keeper = card.claim().is_some_and(|claim| matches!(claim.change, Change::Claimed { lease: None }));
    let verdict = match intent {
        intent if current && under_keeper => return sign_of_life(call, Command::Report(attempt, intent)),
        intent @ (Intent::Complete { .. } | Intent::Skip { .. }) if current => {
            match host.close_outside(&card, &call.actor, intent)? {
                Verdict::Failed(reason) | Verdict::Lost(reason) => {
                    let error =
                        Error::new(ErrorKind::Failed, format!("card {} is not done: {}", attempt.card, reason.message));
                    host.engine.command(&call.actor, Command::End(attempt, Verdict::Failed(reason)))?;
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

fn intent(call: &Call) -> Result<Intent> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        text: Option<String>,
        summary: Option<String>,
        agent: Option<String>,
        #[serde(default)]
        outputs: Vec<String>,
    }
    let Body { text, summary, agent, outputs } = call.json()?;
    Ok(match call.param("verb") {
        "complete" => {
            validate(&CardSpec { outputs: outputs.clone(), ..CardSpec::titled("the added outputs") })?;
            Intent::Complete {
                summary: summary.map(|summary| call.redact(&summary)),
                outputs: outputs.iter().map(|path| call.redact(path)).collect(),
            }
        }
        "handoff" => Intent::Handoff { agent: required(call, agent)?, text: call.redact(&text.unwrap_or_default()) },
        "approve" => Intent::Review { approved: true, text: call.redact(&text.unwrap_or_default()) },
        "reject" => Intent::Review { approved: false, text: required(call, text)? },
        "skip" => Intent::Skip { text: required(call, text)? },
        "fail" => Intent::Fail { text: required(call, text)? },
        "ask" => Intent::Ask { text: required(call, text)? },
        other => return Err(unknown("verb", other, &["heartbeat", "milestone", "complete", "skip", "fail", "ask"])),
    })
}

fn required(call: &Call, text: Option<String>) -> Result<String> {
    let text = text.filter(|text| !text.trim().is_empty()).ok_or_else(|| Error::invalid("the text is blank"))?;
    Ok(call.redact(&text))
}
