//! The audit trail, time travel, lineage and stats.

use fastrand::Rng;
use serde_json::json;

use crate::agents::scripted;
use crate::support::{Space, assert_has, column, items, json_lines, text, words};

/// Gives one command at random, which may be refused. `token` is that of the last claim.
fn random_command(space: &Space, random: &mut Rng, cards: u32, token: &mut String) {
    let card = random.u32(1..=cards).to_string();
    let args: &[&str] = match random.u8(0..12) {
        0 => &["add", "plain", "--backoff", "0s", "--max-attempts", "2"],
        1 => &["add", "later", "--after", &card, "--review", "human"],
        2 => &["add", "child", "--token", token],
        3..=5 => &["claim", "--lease", "1h"],
        6 | 7 => &["complete", "--token", token],
        8 => &["ask", "which?", "--token", token],
        _ => {
            let verbs = ["cancel", "retry", "hold", "release", "approve"];
            &[random.choice(verbs).unwrap(), &card]
        }
    };
    let ran = space.relevo(args);
    if args[0] == "claim" && ran.status == 0 {
        *token = text(&json_lines(&ran.out)[0]["token"]).to_owned();
    }
}

/// More histories are in the tests of `engine/host`.
#[test]
fn in_a_random_history_each_past_moment_is_the_board_as_it_was_and_a_rebuild_changes_nothing() {
    let space = Space::new();
    // Without a server, a live card also says that none is up, which the log cannot know.
    let _server = space.serve();
    space.ok(&["add", "first"]);
    let mut random = Rng::with_seed(0);
    let mut token = String::new();
    let mut cards = 1;
    let mut moments = Vec::new();
    for _ in 0..40 {
        random_command(&space, &mut random, cards, &mut token);
        let board = space.json(&["board"]);
        let list = space.lines(&["list"]);
        cards = list.len() as u32;
        moments.push((board, list));
    }
    // A refused command leaves the same moment again.
    moments.dedup();

    let views = || {
        ["list", "stats --by run", "export --table attempts"].map(|line| space.lines(&words(line)))
    };
    let before = views();
    space.ok(&["rebuild"]);
    assert_eq!(views(), before);

    for (board, list) in moments {
        let at = board["seq"].to_string();
        assert_eq!(space.json(&["board", "--at", &at]), board);
        assert_eq!(space.lines(&["list", "--at", &at]), list);
    }
}

#[test]
fn events_filter_by_run_file_text_and_times_as_people_type_them() {
    let space = Space::new();
    space.add(
        "relevo add child --run 'echo a > a.md' --output a.md; [ $RELEVO_ATTEMPT = 2 ]",
        &[],
    );
    space.add("relevo milestone 'Años de luz'", &[]);
    space.ok(&["run", "-j", "1"]);
    let created = space.lines(&["events", "--run", "1", "--kind", "created"]);
    assert_eq!(
        column(&created, "card"),
        json!([1, 3, 4]),
        "also the child of the attempt that failed"
    );
    assert_eq!(
        column(&space.lines(&["events", "--file", "./a.md"]), "kind"),
        json!(["created", "created", "completed"])
    );
    assert_eq!(
        column(
            &space.lines(&["events", "--text", "an\u{303}os DE", "--actor", "worker"]),
            "card"
        ),
        json!([2])
    );

    let all = space.lines(&["events"]).len();
    for since in [
        "yesterday",
        "2h",
        "3 hours ago",
        "Last month",
        "2020/01/31",
        "2020-01",
        "yesterday 23:00",
    ] {
        assert_eq!(
            space.lines(&["events", "--since", since]).len(),
            all,
            "{since}"
        );
        assert_eq!(
            space.lines(&["events", "--until", since]).len(),
            0,
            "{since}"
        );
    }
    assert_has(
        &space.exits(2, &["events", "--since", "01/02/2027"]).err,
        &["--since", "either way round"],
    );
    assert_has(
        &space.ok(&["show", "1"]),
        &["exit_status", "waiting", "worker:local"],
    );
}

#[test]
fn lineage_goes_back_to_the_sources_and_shows_who_changed_what_and_cat_undoes_it() {
    let space = scripted("command", "cat facts.md > draft.md", "");
    space.write("agents/a.md", "---\nversion: 4\n---\nWrite.");
    space.write("source.md", "one\n");
    space.add(
        "cat source.md > facts.md",
        &["--input", "source.md", "--output", "facts.md"],
    );
    space.ok(&[
        "add", "Draft it", "--agent", "a", "--after", "1", "--input", "facts.md", "--output",
        "draft.md",
    ]);
    space.ok(&["run"]);
    space.write("draft.md", "one\nby hand\n");
    space.add(
        "echo ruined > draft.md",
        &["--input", "draft.md", "--output", "draft.md"],
    );
    space.ok(&["run"]);
    space.write("draft.md", "ruined\nagain\n");

    let lineage = space.json(&["lineage", "draft.md", "--diff"]);
    let versions = items(&lineage["versions"]);
    let authors: Vec<_> = versions
        .iter()
        .map(|version| &version["author"]["card"])
        .collect();
    assert_eq!(json!(authors), json!([2, null, 3, null]));
    assert_eq!(
        versions[2]["diff"],
        "@@ -1,2 +1 @@\n-one\n-by hand\n+ruined\n"
    );
    assert_has(
        &space.ok(&["lineage", "draft.md", "--diff"]),
        &["made outside", "+again"],
    );

    let first = versions[0]["seq"].to_string();
    let as_first_written = space.json(&["lineage", "draft.md", "--at", &first]);
    assert_eq!(
        column(items(&as_first_written["ancestry"]), "path"),
        json!(["draft.md", "facts.md", "source.md"])
    );
    assert_has(
        &space.ok(&["lineage", "draft.md", "--at", &first]),
        &[
            "card 2 (Draft it), attempt 1, agent:a version 4",
            "    from source.md",
        ],
    );
    assert_eq!(
        space.ok(&["cat", "draft.md", "--at", &versions[1]["seq"].to_string()]),
        "one\nby hand"
    );
    assert_eq!(space.ok(&["cat", "draft.md"]), "ruined");
    assert_has(
        &space.exits(2, &["cat", "main.sh"]).err,
        &["no version of main.sh was recorded"],
    );
}

#[test]
fn stats_say_whether_a_version_helped_and_a_runs_cost_includes_its_childrens() {
    let result = json!({"type": "result", "subtype": "success", "total_cost_usd": 0.25});
    let script = format!(
        "if grep -q Careful prompt$RELEVO_CARD.$RELEVO_ATTEMPT || [ $RELEVO_ATTEMPT = 2 ]
        then relevo complete
        fi
        echo '{result}'"
    );
    let space = scripted("claude-code", &script, "");
    space.write(
        "flows/f.md",
        "---\nbackoff: 0s\nsteps:\n  one: {agent: a}\n  two: {agent: a}\n---\n",
    );
    for (version, instructions) in [(9, "Hasty."), (10, "Careful.")] {
        space.write(
            "agents/a.md",
            format!("---\nversion: {version}\n---\n{instructions}"),
        );
        space.ok(&["run", "f"]);
    }
    let versions = space.lines(&["stats", "--by", "version", "--agent", "a"]);
    assert_eq!(column(&versions, "group"), json!(["a 9", "a 10"]));
    assert_eq!(column(&versions, "cards"), json!([2, 2]));
    assert_eq!(column(&versions, "attempts"), json!([4, 2]));
    assert_eq!(column(&versions, "first_try_success"), json!([0.0, 1.0]));
    assert_eq!(column(&versions, "usd"), json!([1.0, 0.5]));
    assert_eq!(
        versions[0]["top_failures"],
        json!([{"code": "no_outcome", "count": 2}])
    );
    assert_eq!(
        column(&space.lines(&["stats", "--by", "run"]), "usd"),
        json!([1.0, 0.5])
    );
    assert_eq!(space.card("1")["total_usage"]["usd"], 1.0);

    let flow = space.json(&["stats", "--by", "flow", "--since", "last month"]);
    assert_eq!(flow["runs"], 2);
    assert_eq!(flow["done"], 4);
    assert_eq!(flow["fallback_share"], json!(0.0));
    assert_eq!(flow["usd"], json!(1.5));
    assert!(space.lines(&["stats", "--until", "yesterday"]).is_empty());
    assert_has(
        &space.ok(&["stats", "--by", "month"]),
        &["$1.50", "50%", "2 no_outcome"],
    );
}

#[test]
fn retry_with_filters_requeues_what_one_outage_broke() {
    let space = Space::new();
    let down = "test -e up || { echo connection refused; exit 7; }";
    space.write(
        "flows/f.md",
        format!(
            "---
max_attempts: 1
steps:
  a: {{run: \"{down}\"}}
  b: {{run: 'true', after: a}}
---\n"
        ),
    );
    space.exits(1, &["run", "f"]);
    for run in [down, "false"] {
        space.add(run, &["--max-attempts", "1"]);
    }
    space.exits(1, &["run"]);
    space.exits(2, &["retry"]);
    let outage = ["retry", "--since", "1h", "--text", "Connection refused"];
    assert_eq!(
        column(&space.lines(&[&outage[..], &["--dry-run"]].concat()), "id"),
        json!([2, 4])
    );
    assert_eq!(space.stands("2"), "failed exit_status");

    space.write("up", "");
    space.ok(&outage);
    space.ok(&["run"]);
    assert_eq!(
        column(&space.lines(&["list"]), "state"),
        json!(["done", "done", "done", "done", "failed"])
    );
}
