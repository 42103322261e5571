use relevo_core::internal::*;

fn ended(exit: Exit, ending: Option<ClientEnding>, worked: bool) -> StepEnd {
    StepEnd {
        report: Some(Box::new(ClientReport {
            ending,
            worked,
            ..Default::default()
        })),
        ..StepEnd::silent(exit)
    }
}

fn verdict(evidence: Evidence) -> String {
    match judge(1, evidence) {
        Verdict::Failed(reason) => format!("failed {}", reason.code),
        Verdict::Lost(reason) => format!("lost {}", reason.code),
        Verdict::Interrupted(reason) => format!("free {}", reason.code),
        Verdict::Skipped(_) => "skipped".to_owned(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn only_when_skips_and_only_with_status_1() {
    let exited =
        |step, status| verdict(Evidence::Step(step, StepEnd::silent(Exit::Status(status))));
    assert_eq!(
        [
            exited(Step::When, 1),
            exited(Step::When, 2),
            exited(Step::Work, 1)
        ],
        ["skipped", "failed when_failed", "failed exit_status"]
    );
}

#[test]
fn a_clients_ending_is_the_cards_fault_unless_the_harness_is_down() {
    use ClientEnding::*;
    let of = |exit, ending| verdict(Evidence::Step(Step::Work, ended(exit, ending, true)));
    for ending in [SignedOut, UsageLimit, Overloaded, Unreachable] {
        assert_eq!(of(Exit::Status(0), Some(ending)), "free harness_down");
    }
    let cases = [
        (
            Exit::NotStarted(NO_PROGRAM.into()),
            None,
            "free harness_down",
        ),
        (
            Exit::NotStarted("no such folder".into()),
            None,
            "failed start_failed",
        ),
        (Exit::Status(1), Some(TurnLimit), "failed turn_limit"),
        (Exit::Status(1), Some(BudgetLimit), "failed budget"),
        (Exit::Status(1), Some(BadRequest), "failed bad_request"),
        (Exit::Status(0), None, "failed crash"),
        (Exit::Status(2), None, "failed exit_status"),
        (Exit::KeeperLost, None, "lost process_lost"),
    ];
    cases
        .into_iter()
        .for_each(|(exit, ending, expected)| assert_eq!(of(exit, ending), expected));
}

#[test]
fn a_death_at_the_start_is_one_that_nothing_explains() {
    let cases = [
        (Exit::Status(1), None, false),
        (Exit::Status(1), None, true),
        (Exit::Status(1), Some(ClientEnding::BadRequest), false),
        (Exit::Stopped, None, false),
    ];
    assert_eq!(
        cases.map(|(exit, ending, worked)| died_at_start(&ended(exit, ending, worked))),
        [true, false, false, false]
    );
}

#[test]
fn a_silent_agent_is_explained_by_what_it_was_refused_and_its_last_words() {
    assert_eq!(
        verdict(Evidence::Unreported(Box::default(), None)),
        "failed no_outcome"
    );
    let report = ClientReport {
        denied_tools: vec!["Bash".into()],
        last_words: "May I?".into(),
        ..Default::default()
    };
    let Verdict::Failed(reason) = judge(1, Evidence::Unreported(report.into(), None)) else {
        panic!()
    };
    assert!(
        reason.code == Code::ToolDenied && reason.message.ends_with("May I?"),
        "{reason}"
    );
}
