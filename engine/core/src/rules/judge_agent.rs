//! The verdict on an agent's client that did not simply finish.
//!
//! The client's report tells an outage of its harness from a failure of the card. An outage only
//! interrupts the attempt, so a usage limit or a lost sign-in does not use up the card's attempts.

use crate::model::{ClientEnding, ClientReport, Code, Exit, Reason, StepEnd, Verdict};

/// Why the harness is down, if this ending shows that it, and not the card, is at fault.
pub fn outage(end: &StepEnd) -> Option<Reason> {
    let report = end.report.as_ref()?;
    if let Exit::NoProgram(cause) = &end.exit {
        return Some(Reason::new(Code::HarnessMissing, cause));
    }
    let mut reason = match report.ending? {
        ClientEnding::SignedOut => Reason::new(Code::NotSignedIn, "it is not signed in"),
        ClientEnding::NotInstalled => Reason::new(Code::HarnessMissing, "it is not installed"),
        ClientEnding::UsageLimit => Reason::new(Code::UsageLimit, "it has met a usage limit"),
        ClientEnding::Overloaded => Reason::new(Code::Overloaded, "its service is overloaded"),
        ClientEnding::Unreachable => {
            Reason::new(Code::Unreachable, "its service cannot be reached")
        }
        _ => return None,
    };
    if !report.error.is_empty() {
        reason.message = format!("{} ({})", reason.message, report.error);
    }
    Some(reason)
}

/// Whether the client died for no known reason before its model said anything.
pub fn died_at_start(end: &StepEnd) -> bool {
    let Some(report) = &end.report else {
        return false;
    };
    let was_ended_by_us = matches!(end.exit, Exit::Stopped | Exit::KeeperLost);
    let is_unexplained = matches!(report.ending, None | Some(ClientEnding::Crash));
    !was_ended_by_us && !report.worked && is_unexplained
}

/// The verdict that a client's report calls for. `None` leaves it to be judged like any process.
pub(super) fn judge_client(end: &StepEnd) -> Option<Verdict> {
    if let Some(cause) = outage(end) {
        let message = format!("its harness is down: {}", cause.message);
        return Some(Verdict::Interrupted(Reason::new(
            Code::HarnessDown,
            message,
        )));
    }
    let report = end.report.as_ref()?;
    let mut reason = reported_failure(report).or_else(|| failure_by_status(&end.exit))?;
    let said = if report.error.is_empty() {
        &end.tail
    } else {
        &report.error
    };
    reason.message = with_detail(reason.message, said);
    Some(Verdict::Failed(reason))
}

fn reported_failure(report: &ClientReport) -> Option<Reason> {
    let reason = match report.ending? {
        ClientEnding::TurnLimit => Reason::new(
            Code::TurnLimit,
            "the agent met its limit on turns or length",
        ),
        ClientEnding::BudgetLimit => Reason::new(Code::Budget, "the agent met its budget"),
        ClientEnding::BadRequest => {
            Reason::new(Code::BadRequest, "the model's service refused the request")
        }
        _ => return None,
    };
    Some(reason)
}

fn failure_by_status(exit: &Exit) -> Option<Reason> {
    match exit {
        Exit::Status(0) => Some(Reason::new(
            Code::Crash,
            "the client ended without a result",
        )),
        Exit::Status(status) => {
            let message = format!("the client exited with status {status}");
            Some(Reason::new(Code::ExitStatus, message))
        }
        _ => None,
    }
}

/// Adds to the failure of an agent that ended without reporting. It may have been refused a tool,
/// or have asked a question that nobody saw. `verdict` is what its outputs alone call for.
pub(super) fn explain_silent_end(verdict: Option<Verdict>, report: &ClientReport) -> Verdict {
    let mut reason = match verdict {
        Some(Verdict::Failed(reason)) => reason,
        Some(other) => return other,
        None => Reason::new(Code::NoOutcome, "the agent ended without saying how"),
    };
    if !report.denied_tools.is_empty() {
        let tools = report.denied_tools.join(", ");
        let message = format!("the agent was refused {tools}, and {}", reason.message);
        let hint = "if it should have that tool, add it to `tools` in its file";
        reason = Reason::new(Code::ToolDenied, message).with_hint(hint);
    }
    if !report.last_words.is_empty() {
        reason.message = format!("{}; its last words: {}", reason.message, report.last_words);
    }
    Verdict::Failed(reason)
}

/// The message, followed by what the process said, if it said anything.
pub(super) fn with_detail(message: String, said: &str) -> String {
    if said.is_empty() {
        message
    } else {
        format!("{message}: {said}")
    }
}
