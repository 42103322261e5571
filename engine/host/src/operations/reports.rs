//! What an attempt says: signs of life, and how it ends.
//!
//! An attempt under a keeper only declares its ending, which counts once its process has exited. An
//! outside worker has no process to wait for, so its ending is verified at once.

use relevo_core::internal::{Command, Dossier, Evidence, Source, Verdict, judge, validate};
use relevo_core::{
    Card, CardId, CardSpec, CardState, Change, Code, Error, ErrorKind, Intent, Json, Reason,
    Result, Time,
};
use relevo_definitions::times::{Toward, parse_time};
use relevo_protocol::work::{CompleteBody, HandBack, Handoff, MilestoneBody, Words};

use crate::attempt::{Attempts, finish_outside};
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::skills::SkillSet;

/// A reviewer's verdict.
#[derive(Clone, Copy, PartialEq)]
pub enum Judgement {
    Approve,
    Reject,
}

/// Renews the attempt's lease.
pub fn heartbeat(attempts: &Attempts, caller: &Caller) -> Result<Card> {
    sign_of_life(attempts, caller, Command::Heartbeat(caller.attempt()?))
}

/// Records what the attempt is doing.
pub fn milestone(attempts: &Attempts, caller: &Caller, body: MilestoneBody) -> Result<Card> {
    let board = &attempts.board;
    let milestone = Change::Milestone {
        text: required(board, caller, &body.text)?,
        tool: body.tool.map(|tool| caller.redact(board, &tool)),
    };
    sign_of_life(
        attempts,
        caller,
        Command::Record(caller.attempt()?, milestone),
    )
}

/// Says that the work is finished.
pub fn complete(attempts: &Attempts, caller: &Caller, body: CompleteBody) -> Result<Card> {
    let board = &attempts.board;
    validate(&CardSpec {
        outputs: body.outputs.clone(),
        ..CardSpec::titled("the added outputs")
    })?;
    caller.require_own_files(&body.outputs)?;
    if let Some(result) = &body.result {
        hand_in(board, caller, result)?;
    }

    let summary = body.summary.map(|summary| caller.redact(board, &summary));
    let outputs = body
        .outputs
        .iter()
        .map(|path| caller.redact(board, path))
        .collect();
    declare(attempts, caller, Intent::Complete { summary, outputs })
}

/// It is held to its schema when the attempt ends, so a worker can hand in a better one until then.
fn hand_in(board: &OpenBoard, caller: &Caller, result: &Json) -> Result<()> {
    let attempt = caller.attempt()?;
    let card = board.dossier(attempt.card)?;
    if card.claimed_fields().result.is_none() {
        return Err(
            Error::invalid(format!("card {} asks for no result", attempt.card))
                .with_hint("give it a `result`, which is a JSON Schema"),
        );
    }
    if caller.redact(board, &result.to_string()) != result.to_string() {
        return Err(Error::invalid(
            "the result holds the value of a secret, and the log keeps what it is given for ever",
        ));
    }
    // A worker that never got its answer sends the same again, when its attempt may be over.
    if card.value() != Some(result) {
        board.engine.command(
            &caller.actor,
            Command::Record(
                attempt,
                Change::HandedIn {
                    result: result.clone(),
                },
            ),
        )?;
    }
    Ok(())
}

/// Says why there was nothing to do.
pub fn skip(attempts: &Attempts, caller: &Caller, words: Words) -> Result<Card> {
    let text = required(&attempts.board, caller, &words.text)?;
    declare(attempts, caller, Intent::Skip { text })
}

/// Says why the attempt failed.
pub fn fail(attempts: &Attempts, caller: &Caller, words: Words) -> Result<Card> {
    let text = required(&attempts.board, caller, &words.text)?;
    declare(attempts, caller, Intent::Fail { text })
}

/// Ends the attempt with a question for a person.
pub fn ask(attempts: &Attempts, caller: &Caller, words: Words) -> Result<Card> {
    let text = required(&attempts.board, caller, &words.text)?;
    declare(attempts, caller, Intent::Ask { text })
}

/// Gives an outside worker's card back, at no cost to the card.
pub fn hand_back(attempts: &Attempts, caller: &Caller, wanted: HandBack) -> Result<Card> {
    let board = &attempts.board;
    let attempt = caller.attempt()?;
    let until = wanted
        .until
        .map(|text| parse_time(&text, Toward::Future))
        .transpose()?;
    let text = caller.redact(
        board,
        wanted
            .text
            .as_deref()
            .unwrap_or("its worker handed it back"),
    );
    board.engine.submit(caller.request(Command::HandBack {
        attempt,
        text,
        until,
    }))?;
    board.card(attempt.card.into())
}

/// Passes an agent's card on to another agent that it may spawn.
pub fn hand_off(attempts: &Attempts, caller: &Caller, handoff: Handoff) -> Result<Card> {
    let board = &attempts.board;
    let wanted = required(board, caller, &handoff.agent.unwrap_or_default())?;
    let card = board.dossier(caller.attempt()?.card)?;
    let Some(own) = caller.actor.agent_name() else {
        return Err(Error::refused("only an agent can hand its card off"));
    };
    let skills = SkillSet::of_attempt(&board.workspace, own, &card)?;
    let agent = skills
        .spawning(&board.workspace, card.loaded_skills())
        .require(&wanted)?;
    board.workspace.agents.get(&agent)?;
    let text = caller.redact(board, &handoff.text.unwrap_or_default());
    declare(attempts, caller, Intent::Handoff { agent, text })
}

/// A reviewer's verdict on `reviewed`, which is the card above its own, or its own.
pub fn review(
    attempts: &Attempts,
    caller: &Caller,
    reviewed: CardId,
    judgement: Judgement,
    text: &str,
) -> Result<Card> {
    let board = &attempts.board;
    let own = board.dossier(caller.attempt()?.card)?;
    if own.parent != Some(reviewed) && own.status.id != reviewed {
        return Err(not_a_reviewer());
    }
    let text = match judgement {
        Judgement::Approve => caller.redact(board, text),
        Judgement::Reject => required(board, caller, text)?,
    };
    declare(
        attempts,
        caller,
        Intent::Review {
            approved: judgement == Judgement::Approve,
            text,
        },
    )
}

fn not_a_reviewer() -> Error {
    Error::refused("only a card's reviewer, or a person, can approve or reject it")
}

fn sign_of_life(attempts: &Attempts, caller: &Caller, command: Command) -> Result<Card> {
    let board = &attempts.board;
    let attempt = caller.attempt()?;
    // Most cards have no timeout, and are spared a second reading of their history.
    if board.engine.look(move |state| state.is_timed(attempt))? {
        end_if_overdue(board, caller, &board.dossier(attempt.card)?)?;
    }
    attempts.openings.write_from_first_tool(attempt)?;
    board.engine.submit(caller.request(command))?;
    board.folder(attempt).sign_of_life();
    board.card(attempt.card.into())
}

/// No keeper watches an outside worker, so its `timeout` is enforced when it next reports.
fn end_if_overdue(board: &OpenBoard, caller: &Caller, card: &Dossier) -> Result<()> {
    let attempt = caller.attempt()?;
    let (Some(claim), Some(limit)) = (card.claim(), card.claimed_fields().timeout) else {
        return Ok(());
    };
    let is_running = card.status.state == CardState::Running && card.attempt() == attempt;
    if is_running && !card.is_under_keeper() && Time::now().since(claim.time) > limit {
        let message = format!("its worker was still at it after its timeout of {limit}");
        board.command(Command::End(
            attempt,
            Verdict::Failed(Reason::new(Code::Timeout, message)),
        ))?;
    }
    Ok(())
}

fn declare(attempts: &Attempts, caller: &Caller, intent: Intent) -> Result<Card> {
    let board = &attempts.board;
    let attempt = caller.attempt()?;
    let card = board.dossier(attempt.card)?;
    let claims_success = matches!(intent, Intent::Complete { .. } | Intent::Skip { .. });
    if card.fields.reviews && claims_success {
        return Err(Error::refused("a review ends with `approve` or `reject`"));
    }
    if !card.fields.reviews && matches!(intent, Intent::Review { .. }) {
        return Err(not_a_reviewer());
    }
    end_if_overdue(board, caller, &card)?;

    let is_current = board.is_current(attempt)?;
    if is_current && card.is_under_keeper() {
        return sign_of_life(attempts, caller, Command::Report(attempt, intent));
    }
    if is_current && claims_success {
        return verify_at_once(attempts, caller, &card, intent);
    }
    // If the attempt is over, the rules accept only a repeat of its ending.
    let verdict = judge(Evidence::Declared(intent));
    board
        .engine
        .submit(caller.request(Command::End(attempt, verdict)))?;
    board.card(attempt.card.into())
}

/// An outside worker hears in the answer whether its work passed.
fn verify_at_once(
    attempts: &Attempts,
    caller: &Caller,
    card: &Dossier,
    intent: Intent,
) -> Result<Card> {
    let board = &attempts.board;
    let attempt = card.attempt();
    let id = attempt.card;
    let _lease = attempts.keep_leases(vec![attempt])?;
    match finish_outside(attempts, card, intent)? {
        Verdict::Failed(reason) | Verdict::Lost(reason) => {
            let error = Error::new(
                ErrorKind::Failed,
                format!("card {id} is not done: {}", reason.message),
            );
            board.engine.command(
                &caller.actor,
                Command::End(attempt, Verdict::Failed(reason)),
            )?;
            Err(error.with_hint(format!(
                "this attempt is over; `relevo why {id}` says what happens next"
            )))
        }
        verdict => {
            board
                .engine
                .submit(caller.request(Command::End(attempt, verdict)))?;
            board.card(id.into())
        }
    }
}

/// Text that must say something, masked for the log.
fn required(board: &OpenBoard, caller: &Caller, text: &str) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Error::invalid("the text is blank"));
    }
    Ok(caller.redact(board, text))
}
