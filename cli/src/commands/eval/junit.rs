//! An eval as JUnit XML: a suite for each candidate, and a test for each case.
//!
//! Only a case that broke is a failure, so that a CI server agrees with the exit status.

use relevo_host::eval::{CaseResult, Standing, Verdict};
use relevo_projections::export::escape_xml;

pub fn document(subject: &str, standings: &[Standing]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n".to_owned();
    for Standing { tally, cases } in standings {
        let suite = escape_xml(&format!("{subject} ({})", tally.candidate));
        let skipped = cases.iter().filter(|case| is_skipped(case)).count();
        xml += &format!(
            "<testsuite name=\"{suite}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{skipped}\" time=\"{}\">\n",
            cases.len(),
            tally.broke,
            seconds(tally.run_ms)
        );
        xml.extend(cases.iter().map(|case| test_case(&suite, case)));
        xml += "</testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn test_case(suite: &str, case: &CaseResult) -> String {
    let name = escape_xml(&format!(
        "card {}, attempt {}: {}",
        case.card, case.attempt, case.title
    ));
    let time = seconds(case.trials.iter().map(|trial| trial.run_ms).sum());
    let message = escape_xml(&format!(
        "{}: {}",
        case.verdict,
        case.reason().unwrap_or_default()
    ));
    let outcome = match case.verdict {
        Verdict::Broke => format!("<failure message=\"{message}\"/>"),
        _ if is_skipped(case) => format!("<skipped message=\"{message}\"/>"),
        _ => String::new(),
    };
    format!(
        "<testcase classname=\"{suite}\" name=\"{name}\" time=\"{time}\">{outcome}</testcase>\n"
    )
}

/// It did not break, and yet it cannot be said to pass.
fn is_skipped(case: &CaseResult) -> bool {
    case.verdict != Verdict::Broke && (case.judged == 0 || case.passes < case.judged)
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}
