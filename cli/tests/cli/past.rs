//! The audit trail, time travel, lineage and stats.

use serde_json::{Value, json};

use crate::agents::scripted;
use crate::support::*;

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn for_random_histories_each_past_moment_is_the_board_as_it_was_and_a_rebuild_changes_nothing() {
    for seed in 0..3 {
        let (space, mut random) = (Space::new(), fastrand::Rng::with_seed(seed));
        let (mut tokens, mut moments, mut cards) = (vec![String::new()], Vec::new(), 1);
        // Without a server, a live card also says that none is up, which the log cannot know.
        let _server = space.serve();
        space.ok(&["add", "first"]);
        for _ in 0..40 {
            let (card, token) = (
                random.u32(1..=cards).to_string(),
                tokens[tokens.len() - 1].clone(),
            );
            let words: &[&str] = match random.u8(0..12) {
                0 => &["add", "plain", "--backoff", "0s", "--max-attempts", "2"],
                1 => &["add", "later", "--after", &card, "--review", "human"],
                2 => &["add", "child", "--token", &token],
                3..=5 => &["claim", "--lease", "1h"],
                6 | 7 => &["complete", "--token", &token],
                8 => &["ask", "which?", "--token", &token],
                _ => &[
                    random
                        .choice(["cancel", "retry", "hold", "release", "approve"])
                        .unwrap(),
                    &card,
                ],
            };
            let ran = space.relevo(words);
            tokens.extend((words[0] == "claim" && ran.status == 0).then(|| {
                json_lines(&ran.out)[0]["token"]
                    .as_str()
                    .unwrap()
                    .to_owned()
            }));
            let (board, list) = (space.json(&["board"]), space.lines(&["list"]));
            cards = list.len() as u32;
            moments.push((board, list));
        }
        let views = || {
            [
                &["list"][..],
                &["stats", "--by", "run"],
                &["export", "--table", "attempts"],
            ]
            .map(|words| space.lines(words))
        };
        let before = views();
        space.ok(&["rebuild"]);
        assert!(views() == before, "seed {seed}");
        for (board, list) in moments {
            let at = board["seq"].to_string();
            assert_eq!(
                (
                    space.json(&["board", "--at", &at]),
                    space.lines(&["list", "--at", &at])
                ),
                (board, list),
                "seed {seed}"
            );
        }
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
            [
                space.lines(&["events", "--since", since]).len(),
                space.lines(&["events", "--until", since]).len()
            ],
            [all, 0],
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
    let versions = lineage["versions"].as_array().unwrap();
    assert_eq!(
        versions
            .iter()
            .map(|version| version["author"]["card"].clone())
            .collect::<Value>(),
        json!([2, null, 3, null])
    );
    assert_eq!(
        versions[2]["diff"],
        "@@ -1,2 +1 @@\n-one\n-by hand\n+ruined\n"
    );
    assert_has(
        &space.ok(&["lineage", "draft.md", "--diff"]),
        &["made outside", "+again"],
    );
    let first = versions[0]["seq"].to_string();
    assert_eq!(
        column(
            space.json(&["lineage", "draft.md", "--at", &first])["ancestry"]
                .as_array()
                .unwrap(),
            "path"
        ),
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
        "if grep -q Careful prompt$RELEVO_CARD.$RELEVO_ATTEMPT || [ $RELEVO_ATTEMPT = 2 ]; then relevo complete; fi; echo '{result}'"
    );
    let space = scripted("claude-code", &script, "");
    space.write(
        "flows/f.md",
        "---\nbackoff: 0s\nsteps:\n  one: {agent: a}\n  two: {agent: a}\n---\n",
    );
    for (version, text) in [(9, "Hasty."), (10, "Careful.")] {
        space.write(
            "agents/a.md",
            format!("---\nversion: {version}\n---\n{text}"),
        );
        space.ok(&["run", "f"]);
    }
    let versions = space.lines(&["stats", "--by", "version", "--agent", "a"]);
    let found = ["group", "cards", "attempts", "first_try_success", "usd"]
        .map(|name| column(&versions, name));
    assert_eq!(
        json!(found),
        json!([["a 9", "a 10"], [2, 2], [4, 2], [0.0, 1.0], [1.0, 0.5]])
    );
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
    assert_eq!(
        json!([
            flow["runs"],
            flow["done"],
            flow["fallback_share"],
            flow["usd"]
        ]),
        json!([2, 4, 0.0, 1.5])
    );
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
        format!("---\nmax_attempts: 1\nsteps:\n  a: {{run: \"{down}\"}}\n  b: {{run: 'true', after: a}}\n---\n"),
    );
    space.exits(1, &["run", "f"]);
    [down, "false"]
        .iter()
        .for_each(|run| drop(space.add(run, &["--max-attempts", "1"])));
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
