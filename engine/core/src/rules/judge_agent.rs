//! The verdict on an agent's client that did not simply finish.

use crate::model::*;

/// Why this ending means that the harness, not the card, is at fault; if it does.
pub fn outage(end: &StepEnd) -> Option<Reason> {
    let report = end.report.as_ref()?;
    let (code, what) = match (&end.exit, report.ending) {
        (Exit::NotStarted(cause), _) if cause.contains(NO_PROGRAM) => {
            return Some(Reason::new(Code::HarnessMissing, cause));
        }
        (_, Some(ClientEnding::SignedOut)) => (Code::NotSignedIn, "it is not signed in"),
        (_, Some(ClientEnding::UsageLimit)) => (Code::UsageLimit, "it has met a usage limit"),
        (_, Some(ClientEnding::Overloaded)) => (Code::Overloaded, "its service is overloaded"),
        (_, Some(ClientEnding::Unreachable)) => {
            (Code::Unreachable, "its service cannot be reached")
        }
        _ => return None,
    };
    Some(Reason::new(
        code,
        if report.error.is_empty() {
            what.to_owned()
        } else {
            format!("{what} ({})", report.error)
        },
    ))
}

/// Whether it died for no known reason before its model said anything.
pub fn died_at_start(end: &StepEnd) -> bool {
    let unexplained = |report: &ClientReport| {
        !report.worked && matches!(report.ending, None | Some(ClientEnding::Crash))
    };
    !matches!(end.exit, Exit::Stopped | Exit::KeeperLost)
        && end.report.as_deref().is_some_and(unexplained)
}

/// `None` leaves it to be judged like any process.
pub(super) fn judge_client(end: &StepEnd) -> Option<Verdict> {
    if let Some(cause) = outage(end) {
        return Some(Verdict::Interrupted(Reason::new(
            Code::HarnessDown,
            format!("its harness is down: {}", cause.message),
        )));
    }
    let report = end.report.as_ref()?;
    let said = if report.error.is_empty() {
        &end.tail
    } else {
        &report.error
    };
    let (code, what) = match (report.ending, &end.exit) {
        (Some(ClientEnding::TurnLimit), _) => (
            Code::TurnLimit,
            "the agent met its limit on turns or length".to_owned(),
        ),
        (Some(ClientEnding::BudgetLimit), _) => {
            (Code::Budget, "the agent met its budget".to_owned())
        }
        (Some(ClientEnding::BadRequest), _) => (
            Code::BadRequest,
            "the model's service refused the request".to_owned(),
        ),
        (_, Exit::Status(0)) => (Code::Crash, "the client ended without a result".to_owned()),
        (_, Exit::Status(status)) => (
            Code::ExitStatus,
            format!("the client exited with status {status}"),
        ),
        _ => return None,
    };
    Some(Verdict::Failed(Reason::new(
        code,
        if said.is_empty() {
            what
        } else {
            format!("{what}: {said}")
        },
    )))
}

/// An agent that ended without reporting may have been refused a tool, or have asked a question that nobody saw.
pub(super) fn explain_silent_end(verdict: Option<Verdict>, report: &ClientReport) -> Verdict {
    let mut reason = match verdict {
        Some(Verdict::Failed(reason)) => reason,
        Some(other) => return other,
        None => Reason::new(Code::NoOutcome, "the agent ended without saying how"),
    };
    if !report.denied_tools.is_empty() {
        reason = Reason::new(
            Code::ToolDenied,
            format!(
                "the agent was refused {}, and {}",
                report.denied_tools.join(", "),
                reason.message
            ),
        )
        .with_hint("if it should have that tool, add it to `tools` in its file");
    }
    if !report.last_words.is_empty() {
        reason.message = format!("{}; its last words: {}", reason.message, report.last_words);
    }
    Verdict::Failed(reason)
}
