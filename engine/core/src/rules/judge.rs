//! Turns what a runner saw into a verdict. The worker's own word never makes a card done.

use super::judge_agent::{explain_silent_end, judge_client};
use crate::model::*;

pub fn judge(card: CardId, evidence: Evidence) -> Verdict {
    match evidence {
        Evidence::Step(step, end) => judge_client(&end).unwrap_or_else(|| judge_step(step, end)),
        Evidence::Unreported(report, found) => {
            explain_silent_end(found.map(|found| judge(card, *found)), &report)
        }
        Evidence::Reviewed {
            approved,
            text,
            files,
        } => Verdict::Reviewed {
            approved,
            text,
            files,
        },
        Evidence::Declared(Intent::Review { approved, text }) => Verdict::Reviewed {
            approved,
            text,
            files: Vec::new(),
        },
        Evidence::Declared(Intent::Handoff { agent, text }) => Verdict::HandedOff { agent, text },
        Evidence::NotDerived { output, source } => Verdict::Failed(
            Reason::new(
                Code::NotDerived,
                format!("{output} does not trace back to {source} as written in this run"),
            )
            .with_hint(
                "each card between the two must name, in its `inputs`, the file that it works from",
            ),
        ),
        Evidence::Missing(reason) => Verdict::Blocked(reason),
        Evidence::Children { summary, outputs } => Verdict::Waits { summary, outputs },
        Evidence::Declared(Intent::Skip { text }) => Verdict::Skipped(text),
        Evidence::Declared(Intent::Fail { text }) => {
            Verdict::Failed(Reason::new(Code::WorkerFailed, text))
        }
        Evidence::Declared(Intent::Ask { text }) => Verdict::Blocked(
            Reason::new(Code::Question, text)
                .with_hint(format!("relevo answer {card} \"your answer\"")),
        ),
        Evidence::Declared(Intent::Complete { summary, .. }) => Verdict::Done {
            summary,
            outputs: Vec::new(),
            verified: false,
        },
        Evidence::Outputs { found, summary } => judge_outputs(found, summary),
    }
}

fn judge_step(step: Step, end: StepEnd) -> Verdict {
    let StepEnd {
        exit,
        tail,
        stderr,
        report,
    } = end;
    let (code, name) = match step {
        Step::When => (Code::WhenFailed, "`when`"),
        Step::BeforeAttempt => (Code::HookFailed, "the `before_attempt` hook"),
        Step::Work => (
            Code::ExitStatus,
            if report.is_some() {
                "the agent"
            } else {
                "the command"
            },
        ),
        Step::Check => (Code::CheckFailed, "`check`"),
        Step::BeforeClose => (Code::HookFailed, "the `before_close` hook"),
    };
    let said = if tail.is_empty() {
        String::new()
    } else {
        format!(": {tail}")
    };
    let failed = |code, what: String| Verdict::Failed(Reason::new(code, format!("{name} {what}")));
    match exit {
        // A script that crashes also exits 1. Only a deliberate "no" comes without a complaint.
        Exit::Status(1) if step == Step::When && !stderr.is_empty() => {
            let message = format!("`when` exited with status 1 and wrote to stderr: {stderr}");
            let hint = "to skip the card, `when` must exit 1 with nothing on stderr";
            Verdict::Failed(Reason::new(code, message).with_hint(hint))
        }
        Exit::Status(1) if step == Step::When => {
            Verdict::Skipped(format!("`when` found nothing to do{said}"))
        }
        Exit::Status(status) => failed(code, format!("exited with status {status}{said}")),
        Exit::Timeout(limit) => failed(
            Code::Timeout,
            format!("was still running after its timeout of {limit}"),
        ),
        Exit::NotStarted(cause) => {
            failed(Code::StartFailed, format!("could not be started: {cause}"))
        }
        Exit::Void(cause) => failed(code, format!("ran, but {cause}")),
        Exit::Silence(limit) => Verdict::Lost(Reason::new(
            Code::Silence,
            format!("{name} gave no sign of life for {limit}"),
        )),
        Exit::Signal(signal) => Verdict::Lost(Reason::new(
            Code::ProcessLost,
            format!("{name} was killed by {signal}"),
        )),
        Exit::KeeperLost => Verdict::Lost(Reason::new(
            Code::ProcessLost,
            format!("the keeper of {name} was killed"),
        )),
        Exit::Stopped => Verdict::Interrupted(Reason::new(
            Code::Interrupted,
            "the engine was told to stop",
        )),
    }
}

fn judge_outputs(found: Vec<(String, Found)>, summary: Option<String>) -> Verdict {
    let mut outputs: Vec<FileRecord> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for (path, found) in found {
        let (code, problem) = match found {
            Found::Fresh(files) => {
                outputs.extend(
                    files
                        .into_iter()
                        .filter(|file| seen.insert(file.path.clone())),
                );
                continue;
            }
            Found::Missing => (Code::OutputMissing, "was not written".to_owned()),
            Found::Unreadable(cause) => (Code::OutputMissing, format!("cannot be read: {cause}")),
            Found::Blank => (Code::OutputEmpty, "is blank".to_owned()),
            Found::Stale => (
                Code::OutputStale,
                "is left from before this attempt, which did not write it".to_owned(),
            ),
        };
        return Verdict::Failed(Reason::new(code, format!("the output {path} {problem}")));
    }
    Verdict::Done {
        summary,
        outputs,
        verified: true,
    }
}
