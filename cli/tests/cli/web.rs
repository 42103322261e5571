//! The web board, in Chromium. The steps are in fixtures/browser/board.test.js.

use std::process::Command;

use crate::needs;
use crate::support::*;

const FLOW: &str = r#"---
schedule: "0 8 * * SUN"
params: { topic: seals }
max_attempts: 1
steps:
  gather: { run: 'relevo milestone "reading the notes"; echo looking for $RELEVO_PARAM_TOPIC; GATE; echo a > a.md', outputs: a.md }
  choose: { run: 'if grep -q "sea ott[e]r" $RELEVO_CARD_FILE; then echo b > b.md; else relevo ask "Which otter?"; fi', inputs: a.md, outputs: b.md }
  publish: { run: 'test -e fixed || { echo the site is down; exit 1; }', inputs: b.md, review: human }
---"#;

#[test]
#[ignore = "needs Chromium and node"]
fn a_person_runs_watches_answers_retries_and_travels_back_in_time() {
    let chromium = needs::on_path("chromium");
    let node = needs::on_path("node");
    needs::installed("browser/node_modules");
    let space = Space::new();
    space.write("flows/article.md", FLOW.replace("GATE", GATE));
    let mut tests = Command::new(node);
    tests
        .arg(in_project("fixtures/browser/board.test.js"))
        .current_dir(&space.root)
        .env_clear()
        .envs(space.env.clone());
    let output = tests
        .env("RELEVO", &space.program)
        .env("CHROMIUM", chromium)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}
