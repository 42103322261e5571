//! Turns what a runner saw into a verdict.
//!
//! The runner only gathers [`Evidence`], and every conclusion is drawn here, so an attempt is
//! judged alike wherever it ran. A worker's own word never makes a card with outputs done: only
//! evidence of those outputs gives a verified verdict.

use std::collections::HashSet;

use super::judge_agent::{explain_silent_end, judge_client, with_detail};
use crate::model::{Code, Evidence, Exit, Found, Intent, Reason, Step, StepEnd, Verdict};

/// The verdict on an attempt.
pub fn judge(evidence: Evidence) -> Verdict {
    match evidence {
        Evidence::Step(step, end) => judge_client(&end).unwrap_or_else(|| judge_step(step, end)),
        Evidence::Unreported(report, found) => {
            let verdict = found.map(|found| judge(*found));
            explain_silent_end(verdict, &report)
        }
        Evidence::Declared(intent) => judge_intent(intent),
        Evidence::Reviewed {
            approved,
            text,
            files,
        } => Verdict::Reviewed {
            approved,
            text,
            files,
        },
        Evidence::NotDerived { output, source } => {
            let message =
                format!("{output} does not trace back to {source} as written in this run");
            let hint = "each card between the two must name, in its `inputs`, the file that it \
                        works from";
            Verdict::Failed(Reason::new(Code::NotDerived, message).with_hint(hint))
        }
        Evidence::Missing(reason) => Verdict::Blocked(reason),
        Evidence::Unfit(reason) => Verdict::Failed(reason),
        Evidence::Merged(summary) => Verdict::Merged(summary),
        Evidence::Unmergeable(reason) => Verdict::SentBack(reason),
        Evidence::FailedOnceMerged(branch, step, end) => match judge_step(step, end) {
            Verdict::Failed(reason) => {
                let message = format!(
                    "merged with the head of {branch} in a clean checkout, {}",
                    reason.message
                );
                Verdict::SentBack(Reason::new(Code::MergeFailed, message))
            }
            not_the_works_fault => not_the_works_fault,
        },
        Evidence::Children { summary, outputs } => Verdict::Waits { summary, outputs },
        Evidence::Outputs { found, summary } => judge_outputs(found, summary),
    }
}

/// The verdict for what a worker said, when nothing was examined.
fn judge_intent(intent: Intent) -> Verdict {
    match intent {
        Intent::Complete { summary, .. } => Verdict::Done {
            summary,
            outputs: Vec::new(),
            verified: false,
        },
        Intent::Skip { text } => Verdict::Skipped(text),
        Intent::Fail { text } => Verdict::Failed(Reason::new(Code::WorkerFailed, text)),
        Intent::Ask { text } => Verdict::Blocked(Reason::new(Code::Question, text)),
        Intent::Handoff { agent, text } => Verdict::HandedOff { agent, text },
        Intent::Review { approved, text } => Verdict::Reviewed {
            approved,
            text,
            files: Vec::new(),
        },
    }
}

/// The verdict on a step whose process did not end well.
fn judge_step(step: Step, end: StepEnd) -> Verdict {
    if step == Step::When && matches!(end.exit, Exit::Status(1)) {
        return judge_declined(&end);
    }
    let name = step_name(step, &end);
    let reason = |code, what: &str| Reason::new(code, format!("{name} {what}"));
    match &end.exit {
        Exit::Status(status) => {
            let what = with_detail(format!("exited with status {status}"), &end.tail);
            Verdict::Failed(reason(failure_code(step), &what))
        }
        Exit::Timeout(limit) => {
            let what = format!("was still running after its timeout of {limit}");
            Verdict::Failed(reason(Code::Timeout, &what))
        }
        Exit::NotStarted(cause) | Exit::NoProgram(cause) => {
            let what = format!("could not be started: {cause}");
            Verdict::Failed(reason(Code::StartFailed, &what))
        }
        Exit::Void(cause) => {
            let what = format!("ran, but {cause}");
            Verdict::Failed(reason(failure_code(step), &what))
        }
        Exit::Silence(limit) => {
            let what = format!("gave no sign of life for {limit}");
            Verdict::Lost(reason(Code::Silence, &what))
        }
        Exit::Signal(signal) => {
            let what = format!("was killed by {signal}");
            Verdict::Lost(reason(Code::ProcessLost, &what))
        }
        Exit::KeeperLost => {
            let message = format!("the keeper of {name} was killed");
            Verdict::Lost(Reason::new(Code::ProcessLost, message))
        }
        Exit::Stopped => Verdict::Interrupted(Reason::new(
            Code::Interrupted,
            "the engine was told to stop",
        )),
    }
}

/// `when` exits with status 1 to say that there is nothing to do. A script that crashes exits with
/// 1 as well, so it counts as a deliberate "no" only if it came without a complaint.
fn judge_declined(end: &StepEnd) -> Verdict {
    let stderr = &end.stderr;
    if stderr.is_empty() {
        let text = with_detail("`when` found nothing to do".to_owned(), &end.tail);
        return Verdict::Skipped(text);
    }
    let message = format!("`when` exited with status 1 and wrote to stderr: {stderr}");
    let hint = "to skip the card, `when` must exit 1 with nothing on stderr";
    Verdict::Failed(Reason::new(Code::WhenFailed, message).with_hint(hint))
}

/// The step as a message names it.
fn step_name(step: Step, end: &StepEnd) -> &'static str {
    match step {
        Step::Setup => "the worktree's `setup`",
        Step::When => "`when`",
        Step::BeforeAttempt => "the `before_attempt` hook",
        Step::Work if end.report.is_some() => "the agent",
        Step::Work => "the command",
        Step::Check => "`check`",
        Step::BeforeClose => "the `before_close` hook",
    }
}

/// The code for a step that ran to its end and failed.
fn failure_code(step: Step) -> Code {
    match step {
        Step::Setup => Code::SetupFailed,
        Step::When => Code::WhenFailed,
        Step::BeforeAttempt | Step::BeforeClose => Code::HookFailed,
        Step::Work => Code::ExitStatus,
        Step::Check => Code::CheckFailed,
    }
}

/// The work is done if every declared output is fresh. Otherwise the first that is not fails it.
fn judge_outputs(found: Vec<(String, Found)>, summary: Option<String>) -> Verdict {
    let mut outputs = Vec::new();
    // Two patterns can match the same file.
    let mut seen = HashSet::new();
    for (path, found) in found {
        let files = match found {
            Found::Fresh(files) => files,
            Found::Missing => return bad_output(Code::OutputMissing, &path, "was not written"),
            Found::Unreadable(cause) => {
                let problem = format!("cannot be read: {cause}");
                return bad_output(Code::OutputMissing, &path, &problem);
            }
            Found::Blank => return bad_output(Code::OutputEmpty, &path, "is blank"),
            Found::Stale => {
                let problem = "is left from before this attempt, which did not write it";
                return bad_output(Code::OutputStale, &path, problem);
            }
        };
        for file in files {
            if seen.insert(file.path.clone()) {
                outputs.push(file);
            }
        }
    }
    Verdict::Done {
        summary,
        outputs,
        verified: true,
    }
}

fn bad_output(code: Code, path: &str, problem: &str) -> Verdict {
    Verdict::Failed(Reason::new(code, format!("the output {path} {problem}")))
}
