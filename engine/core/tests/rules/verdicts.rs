//! The verdict that each kind of evidence leads to. Judging needs no board.

use relevo_core::Code;
use relevo_core::internal::{
    ClientEnding, ClientReport, Evidence, Exit, Step, StepEnd, Verdict, died_at_start, judge,
};

/// The verdict and the code of its reason, like `failed timeout`.
fn verdict_on(evidence: Evidence) -> String {
    match judge(evidence) {
        Verdict::Failed(reason) => format!("failed {}", reason.code),
        Verdict::Lost(reason) => format!("lost {}", reason.code),
        Verdict::Interrupted(reason) => format!("interrupted {}", reason.code),
        Verdict::Skipped(_) => "skipped".to_owned(),
        other => panic!("no test expects {other:?}"),
    }
}

fn client_end(exit: Exit, report: ClientReport) -> StepEnd {
    StepEnd {
        report: Some(Box::new(report)),
        ..StepEnd::silent(exit)
    }
}

/// The verdict on a client that ended like this after its model had begun to work.
fn verdict_on_client(exit: Exit, ending: Option<ClientEnding>) -> String {
    let report = ClientReport {
        ending,
        worked: true,
        ..ClientReport::default()
    };
    verdict_on(Evidence::Step(Step::Work, client_end(exit, report)))
}

#[test]
fn only_when_skips_and_only_with_status_1() {
    let exited = |step, status| Evidence::Step(step, StepEnd::silent(Exit::Status(status)));
    assert_eq!(verdict_on(exited(Step::When, 1)), "skipped");
    assert_eq!(verdict_on(exited(Step::When, 2)), "failed when_failed");
    assert_eq!(verdict_on(exited(Step::Work, 1)), "failed exit_status");
}

#[test]
fn a_clients_ending_is_the_cards_fault_unless_the_harness_is_down() {
    let outages = [
        ClientEnding::SignedOut,
        ClientEnding::UsageLimit,
        ClientEnding::Overloaded,
        ClientEnding::Unreachable,
    ];
    for ending in outages {
        let verdict = verdict_on_client(Exit::Status(0), Some(ending));
        assert_eq!(verdict, "interrupted harness_down");
    }

    let own_faults = [
        (ClientEnding::TurnLimit, "failed turn_limit"),
        (ClientEnding::BudgetLimit, "failed budget"),
        (ClientEnding::BadRequest, "failed bad_request"),
    ];
    for (ending, expected) in own_faults {
        assert_eq!(verdict_on_client(Exit::Status(1), Some(ending)), expected);
    }

    let without_an_ending = [
        (
            Exit::NoProgram("no `claude`".into()),
            "interrupted harness_down",
        ),
        (
            Exit::NotStarted("no such folder".into()),
            "failed start_failed",
        ),
        (Exit::Status(0), "failed crash"),
        (Exit::Status(2), "failed exit_status"),
        (Exit::KeeperLost, "lost process_lost"),
    ];
    for (exit, expected) in without_an_ending {
        assert_eq!(verdict_on_client(exit, None), expected);
    }
}

#[test]
fn a_death_at_the_start_is_one_that_nothing_explains() {
    let silent = ClientReport::default;
    assert!(died_at_start(&client_end(Exit::Status(1), silent())));
    assert!(!died_at_start(&client_end(Exit::Stopped, silent())));

    let worked = ClientReport {
        worked: true,
        ..silent()
    };
    assert!(!died_at_start(&client_end(Exit::Status(1), worked)));

    let explained = ClientReport {
        ending: Some(ClientEnding::BadRequest),
        ..silent()
    };
    assert!(!died_at_start(&client_end(Exit::Status(1), explained)));
}

#[test]
fn a_silent_agent_is_explained_by_what_it_was_refused_and_its_last_words() {
    let without_clues = Evidence::Unreported(Box::default(), None);
    assert_eq!(verdict_on(without_clues), "failed no_outcome");

    let report = ClientReport {
        denied_tools: vec!["Bash".into()],
        last_words: "May I?".into(),
        ..ClientReport::default()
    };
    let verdict = judge(Evidence::Unreported(report.into(), None));
    let Verdict::Failed(reason) = verdict else {
        panic!("it did not fail: {verdict:?}");
    };
    assert_eq!(reason.code, Code::ToolDenied);
    assert!(reason.message.ends_with("May I?"), "{reason}");
}
