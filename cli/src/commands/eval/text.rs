//! An eval in words and tables.

use relevo_host::eval::{CaseResult, Comparison, Eval, Standing, Trial, Verdict};
use relevo_projections::attempts::AttemptRow;
use relevo_protocol::evals::EvalTally;

use crate::output::{Table, brief_span, count, one_line, print, say};

/// Says what will run, and about what that will cost.
pub fn announce(subject: &str, eval: &Eval) {
    let failed = eval
        .cases
        .iter()
        .filter(|case| case.outcome.passed() == Some(false))
        .count();
    let cost = match eval.estimate() {
        Some(usd) => {
            format!("at the recorded prices that is about ${usd:.2}, and reviews come on top")
        }
        None => "no cost was recorded for them".to_owned(),
    };
    say(format!(
        "{subject}: {}, of which {failed} had failed, in {}; {cost}",
        count(eval.cases.len(), "case"),
        count(eval.size(), "replay")
    ));
    if let Some(budget) = eval.budget {
        say(format!(
            "no replay starts that would pass the budget of ${budget:.2}"
        ));
    }
}

/// Lists the cases, for a dry run.
pub fn list_cases(eval: &Eval) {
    let mut table = Table::new(&["CARD", "ATTEMPT", "TITLE", "RECORDED"], 2);
    for case in &eval.cases {
        table.row([
            case.card.to_string(),
            case.attempt.to_string(),
            case.title.clone(),
            recorded(case),
        ]);
    }
    table.print();
}

/// Says that the trial has ended, as the one with this number.
pub fn show_progress(eval: &Eval, trial: &Trial, ended: usize) {
    let outcome = match trial.passed {
        Some(true) => "passed",
        Some(false) => "failed",
        None => "was not judged",
    };
    say(format!(
        "[{ended}/{}] card {} {outcome} ({})",
        eval.size(),
        eval.cases[trial.case].card,
        eval.candidates[trial.candidate].name()
    ));
}

/// Prints each case with the candidates under each other, and then the sums.
pub fn print_results(eval: &Eval, standings: &[Standing], comparisons: &[Comparison]) {
    let mut table = Table::new(
        &[
            "CARD",
            "TITLE",
            "RECORDED",
            "CANDIDATE",
            "VERDICT",
            "PASSED",
            "COST",
            "TIME",
            "WHY",
        ],
        1,
    );
    for (index, case) in eval.cases.iter().enumerate() {
        for standing in standings {
            let result = &standing.cases[index];
            let own = [
                case.card.to_string(),
                case.title.clone(),
                recorded(case),
                standing.tally.candidate.clone(),
            ];
            table.row(own.into_iter().chain(cells_of(result)));
        }
    }
    table.print();

    let usd = eval
        .cases
        .iter()
        .filter_map(|case| case.usage.as_ref()?.usd)
        .reduce(|sum, more| sum + more);
    let millis = eval.cases.iter().filter_map(|case| case.run_ms).sum();
    print(format!(
        "\nrecorded: {}, each case once",
        cost_and_time(usd, millis)
    ));
    for standing in standings {
        print(one_line(&summary(&standing.tally)));
    }
    for comparison in comparisons {
        print(one_line(&describe(comparison)));
    }
    let has_changed = standings
        .iter()
        .any(|standing| standing.tally.fixed + standing.tally.broke > 0);
    if has_changed && eval.repeats == 1 && eval.cases.iter().any(|case| case.brief.is_some()) {
        say("each case ran once, and a model varies from run to run; --repeat 5 shows how much");
    }
}

fn recorded(case: &AttemptRow) -> String {
    match &case.reason {
        Some(reason) if case.outcome.passed() == Some(false) => reason.code.to_string(),
        _ => "passed".to_owned(),
    }
}

/// The cost and the time are those of one trial, on average.
fn cells_of(result: &CaseResult) -> [String; 5] {
    let trials = result.judged.max(1);
    let usd = result
        .trials
        .iter()
        .filter_map(|trial| trial.usd)
        .reduce(|sum, more| sum + more);
    let millis: u64 = result.trials.iter().map(|trial| trial.run_ms).sum();
    let verdict = if result.verdict == Verdict::Broke {
        "BROKE".to_owned()
    } else {
        result.verdict.to_string()
    };
    [
        verdict,
        format!("{}/{}", result.passes, result.judged),
        usd.map(|usd| format!("${:.4}", usd / trials as f64))
            .unwrap_or_default(),
        brief_span(millis / trials as u64),
        result.reason().unwrap_or_default().to_owned(),
    ]
}

fn summary(tally: &EvalTally) -> String {
    let mut text = format!(
        "{}: {} fixed, {} broke, {} unchanged",
        tally.candidate, tally.fixed, tally.broke, tally.unchanged
    );
    for (cases, word) in [
        (tally.unsteady, "unsteady"),
        (tally.not_judged, "not judged"),
    ] {
        if cases > 0 {
            text += &format!(", {cases} {word}");
        }
    }
    format!("{text}; {}", cost_and_time(tally.usd, tally.run_ms))
}

fn cost_and_time(usd: Option<f64>, millis: u64) -> String {
    match usd {
        Some(usd) => format!("${usd:.4} and {}", brief_span(millis)),
        None => brief_span(millis),
    }
}

fn describe(comparison: &Comparison) -> String {
    let Comparison {
        candidate,
        against,
        better,
        worse,
        ..
    } = comparison;
    let conclusion = match comparison.is_clear {
        false => "that is too little to tell them apart",
        true if better > worse => "it is better by more than chance",
        true => "it is worse by more than chance",
    };
    format!(
        "{candidate} did better than {against} on {}, and worse on {worse}: {conclusion}",
        count(*better, "case")
    )
}
