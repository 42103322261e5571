//! The web board, in Chromium. The steps are in `fixtures/browser`.

use relevo_test_postgres::Postgres;
use serde_json::json;

use crate::inbox::Inbox;
use crate::machines::make_certificate;
use crate::model::{Turn, play, with_real_clients};
use crate::needs;
use crate::support::{GATE, Space, in_project, succeed, words};

/// Runs one file of steps in this workspace. The steps start their own server.
fn browse(space: &Space, steps: &str) {
    needs::installed("browser/node_modules");
    let mut node = space.tool(needs::on_path("node"));
    node.arg(in_project("fixtures/browser").join(steps));
    node.env("RELEVO", &space.program);
    node.env("CHROMIUM", needs::on_path("chromium"));
    succeed(&mut node);
}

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
    let space = Space::new();
    space.write("flows/article.md", FLOW.replace("GATE", GATE));

    browse(&space, "board.test.js");
}

#[test]
#[ignore = "needs Chromium and node"]
fn a_person_does_a_whole_morning_and_is_never_misled() {
    let mut space = Space::new();
    // The browser is set to another zone.
    space.set_var("TZ", "Asia/Tokyo");
    browse(&space, "morning.test.js");
}

#[test]
#[ignore = "needs Chromium, node, PostgreSQL and the agent clients"]
fn a_board_in_postgres_shows_a_real_clients_work_through_a_proxy_with_tls() {
    let (model, database) = (Inbox::new(), Postgres::start());
    let space = with_real_clients(&model, &[]);
    space.write("relevo.toml", format!("store.url = '{}'", database.url()));
    space.write(
        "agents/writer.md",
        "---\nmodel: sonnet\n---\nYou write haiku.",
    );
    space.ok(&words("store move postgres"));
    make_certificate(&space);
    let root = space.root.clone();
    let turns = [
        Turn::Write("out.md".into(), "an old pond".into()),
        Turn::Board("complete", json!({"summary": "one haiku"})),
    ];
    model.answer(move |received| play(received, &root, &turns));
    space.ok(&words("add Haiku --agent writer --output out.md"));
    space.ok(&["run"]);
    browse(&space, "proxy.test.js");
}
