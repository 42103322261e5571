//! The web board, in Chromium. The steps are in fixtures/browser/board.test.js.

use crate::needs;
use crate::support::{GATE, Space, in_project, succeed};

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

    let mut steps = space.tool(node);
    steps.arg(in_project("fixtures/browser/board.test.js"));
    steps.env("RELEVO", &space.program);
    steps.env("CHROMIUM", chromium);
    succeed(&mut steps);
}
