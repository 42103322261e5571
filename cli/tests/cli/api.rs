//! What programs do over HTTP and MCP.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use relevo_core::Result;
use serde_json::{Value, json};

use crate::http::{Api, answer};
use crate::needs;
use crate::support::*;

#[test]
fn batches_are_created_claimed_and_completed_with_a_result_for_each_and_safely_repeated() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);
    let cards = json!({"cards": [{"title": "a", "key": "a"}, {"title": "b", "outputs": "b.md"}, {"title": "c", "after": "a"}]});
    let twice = |route: &str, body: &Value| {
        [(); 2].map(|()| {
            answer(
                api.request(route)
                    .header("Idempotency-Key", "one key for all")
                    .json(body),
            )
            .1
        })
    };
    assert_eq!(
        twice("POST /v1/batches", &cards).map(|added| added["ids"].clone()),
        [json!([1, 2, 3]), json!([1, 2, 3])]
    );
    assert_eq!(
        answer(
            api.request("POST /v1/batches")
                .json(&json!({"cards": [{"title": "ok"}, {"titel": "x"}]}))
        )
        .1["error"]["index"],
        1
    );
    let [claims, again] = twice("POST /v1/claims", &json!({"count": 5}));
    assert_eq!(
        (claims.as_array().unwrap().len(), &claims[0]["token"]),
        (2, &again[0]["token"])
    );
    let results = json!([{"token": claims[1]["token"]}, {"token": claims[0]["token"], "summary": "fine"}, {"token": "junk"}]);
    let done = api.ok(
        "POST /v1/completions",
        json!({"results": results, "claim": {}}),
    );
    let found = json!([
        done["results"][0]["error"]["kind"],
        done["results"][1]["state"],
        done["results"][2]["error"]["kind"],
        done["claims"][0]["id"]
    ]);
    assert_eq!(found, json!(["failed", "done", "refused", 3]));
    assert_eq!(space.card("a")["summary"], "fine");
}

#[test]
fn a_compact_claim_has_only_what_was_set_and_its_token_works() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);
    api.ok(
        "POST /v1/batches",
        json!({"cards": [{"title": "a", "key": "k"}]}),
    );
    let claims = api.ok("POST /v1/claims", json!({"compact": true}));
    let token = claims[0]["token"].as_str().unwrap();
    assert_eq!(
        claims,
        json!([{"id": 1, "attempt": 1, "token": token, "title": "a", "key": "k"}])
    );
    space.ok(&["complete", "--token", token]);
}

#[test]
fn the_command_and_the_route_list_flows_alike() {
    let space = Space::new();
    space.write("flows/f.md", "---\nwatch: in/*\nrun: 'true'\n---\n");
    let _server = space.serve();
    assert_eq!(
        json!([space.json(&["flows"])]),
        Api::of(&space).ok("GET /v1/flows", Value::Null)
    );
}

#[test]
fn cursors_go_through_every_card_and_event_in_both_directions() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);
    api.ok("POST /v1/batches", json!({"cards": (1..=300).map(|n| json!({"title": if n % 7 == 0 { "Seventh" } else { "other" }})).collect::<Value>()}));
    for (list, id, newest) in [
        ("cards", "id", false),
        ("cards", "id", true),
        ("events", "seq", false),
        ("events", "seq", true),
    ] {
        let (mut seen, mut after) = (Vec::new(), json!(0));
        while !after.is_null() {
            let page = api.ok(
                &format!("GET /v1/{list}?text=seventh&limit=5&newest_first={newest}&after={after}"),
                json!({}),
            );
            seen.extend(
                page[list]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|row| row[id].as_u64().unwrap()),
            );
            after = if page["more"] == false {
                Value::Null
            } else {
                page["next"].clone()
            };
        }
        let expected = (7..301u32).step_by(7).map(u64::from);
        assert_eq!(
            seen,
            if newest {
                expected.rev().collect::<Vec<_>>()
            } else {
                expected.collect()
            },
            "{list} {newest}"
        );
    }
    assert_eq!(
        api.request("GET /v1/export?format=csv&table=cards")
            .send()
            .unwrap()
            .text()
            .unwrap()
            .trim_end(),
        space.ok(&["export", "--format", "csv", "--table", "cards"])
    );
}

#[test]
fn the_event_stream_resumes_from_a_sequence_number_and_ends_with_its_token() {
    let space = Space::new();
    ["one", "two"]
        .iter()
        .for_each(|title| drop(space.ok(&["add", title])));
    let token = space.ok(&["tokens", "create", "watcher", "--role", "read"]);
    let _server = space.serve();
    let response = Api::of(&space)
        .with(&token)
        .request("GET /v1/events/stream?kind=created&after=0")
        .header("Last-Event-ID", "1")
        .send()
        .unwrap();
    let mut events = BufReader::new(response)
        .lines()
        .map_while(Result::ok)
        .filter_map(|line| Some(json_lines(line.strip_prefix("data: ")?).remove(0)));
    assert_eq!(events.next().unwrap()["fields"]["title"], "two");
    space.ok(&["add", "three"]);
    assert_eq!(events.next().unwrap()["fields"]["title"], "three");
    space.ok(&["tokens", "revoke", "watcher"]);
    assert_eq!(events.next(), None);
}

#[test]
#[ignore = "needs python3, curl and jq"]
fn the_workers_in_the_docs_wait_for_cards_and_do_them() {
    needs::programs(&["python3", "curl", "jq"]);
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    for (program, file) in [("python3", "worker.py"), ("sh", "worker.sh")] {
        let (space, script) = (Space::new(), docs.join("workers").join(file));
        let text = fs::read_to_string(&script).unwrap();
        assert!(
            text.lines().count() <= 20
                && fs::read_to_string(docs.join("api.md"))
                    .unwrap()
                    .contains(&text)
        );
        let _server = space.serve();
        let mut worker = Command::new(program);
        worker
            .arg(script)
            .env_clear()
            .envs(space.env.clone())
            .env("URL", Api::of(&space).url)
            .env(
                "TOKEN",
                space.ok(&["tokens", "create", "shouter", "--role", "work"]),
            );
        let _worker = Process(
            worker
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        for title in ["first \"one\"", "second"] {
            let id = space.ok(&["add", title, "--queue", "shout"]);
            space.ok(&["wait", &id, "--timeout", "25s"]);
            assert_eq!(space.card(&id)["summary"], title.to_uppercase());
        }
        assert_eq!(
            space.json(&["events", "--kind", "completed"])["actor"],
            "worker:shouter"
        );
    }
}

#[test]
#[ignore = "needs the Python checkers"]
fn schemathesis_finds_no_server_error_or_schema_mismatch_and_prometheus_reads_the_metrics() {
    let space = Space::bare("vault");
    space.ok(&["demo", "."]);
    space.write("agents/a.md", "---\n---\n");
    space.ok(&["memory", "init"]);
    space.ok(&["add", "for a worker", "--queue", "q\"\\"]);
    space.ok(&["add", "held by a worker"]);
    let attempt = space.json(&["claim", "--lease", "1h"])["token"]
        .as_str()
        .unwrap()
        .to_owned();
    // Made-up cards hold made-up commands and paths, which must never run.
    space.write("relevo.toml", "hooks.before_attempt = 'false'");
    space.ok(&["pause"]);
    space.write(
        "../schemathesis.toml",
        "[parameters]\n'path.card' = '3'\n'path.flow' = 'article'\n'query.path' = 'articles/draft.md'",
    );
    let mut server = space.serve();
    let api = Api::of(&space);
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    for (token, routes) in [
        (&attempt, ["--include-path-regex", "/attempt/"]),
        (
            &api.token,
            [
                "--exclude-path-regex",
                "/attempt/|/(stream|resume|replays)$",
            ],
        ),
    ] {
        let mut schemathesis = needs::checker("schemathesis");
        schemathesis.current_dir(space.root.join("..")).args([
            "run",
            &format!("{}/v1/openapi.json", api.url),
            "--checks",
            checks,
            "-H",
            &format!("Authorization: Bearer {token}"),
        ]);
        schemathesis.args(routes).args([
            "--seed",
            "1",
            "--max-examples",
            "15",
            "--phases",
            "coverage,fuzzing",
            "--request-timeout",
            "60",
            "--no-color",
        ]);
        let output = schemathesis
            .env("NO_PROXY", "*")
            .env("SCHEMATHESIS_HOOKS", "no_waiting")
            .env(
                "PYTHONPATH",
                concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/checkers"),
            )
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stdout)
        );
    }
    assert_eq!(server.0.try_wait().unwrap(), None);

    space.ok(&["resume", "article"]);
    let read = "import sys; from prometheus_client.parser import text_string_to_metric_families as parse\n\
        print({s.name: s.value for family in parse(sys.argv[1]) for s in family.samples}['relevo_events_total'] > 20)";
    let metrics = api.request("GET /metrics").send().unwrap().text().unwrap();
    assert_eq!(
        needs::checker("python")
            .args(["-c", read, &metrics])
            .output()
            .unwrap()
            .stdout,
        b"True\n"
    );
}

#[test]
fn mcp_without_a_token_reads_the_board_adds_cards_and_starts_flows() {
    let space = Space::new();
    space.write(
        "flows/f.md",
        "---\nparams: {who: null}\nrun: echo $RELEVO_PARAM_WHO\n---\n",
    );
    let mut mcp = Process(
        space
            .command(&["mcp"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let (mut input, mut lines) = (
        mcp.0.stdin.take().unwrap(),
        BufReader::new(mcp.0.stdout.take().unwrap()).lines(),
    );
    let mut ask = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params})
        )
        .unwrap();
        json_lines(&lines.next().unwrap().unwrap()).remove(0)["result"].clone()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}),
    );
    assert_has(
        &ask("tools/list", json!({})).to_string(),
        &["start_flow", "board"],
    );
    let mut call = |name: &str, arguments: Value| {
        ask("tools/call", json!({"name": name, "arguments": arguments}))["content"][0]["text"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    call("add", json!({"title": "Call Ana", "labels": ["home"]}));
    assert_has(
        &call("start_flow", json!({"flow": "f"})),
        &["`who` has no default"],
    );
    call(
        "start_flow",
        json!({"flow": "f", "params": {"who": "otters"}}),
    );
    space.ok(&["run"]);
    assert_has(
        &(call("list", json!({"label": "home"}))
            + &call("logs", json!({"card": 2}))
            + &call("board", json!({}))),
        &["Call Ana", r"otters\n", r#""done":1"#],
    );
}

#[test]
fn a_repeated_request_does_not_act_on_what_has_happened_since() {
    let space = Space::new();
    space.add(&format!("echo $RELEVO_ATTEMPT > began; {GATE}"), &[]);
    space.add("false", &["--max-attempts", "1"]);
    (0..3).for_each(|_| drop(space.ok(&["add", "for a worker"])));
    let _server = space.serve();
    let api = Api::of(&space);
    let once = |route: &str, body: Value| {
        answer(
            api.request(route)
                .header("Idempotency-Key", "k")
                .json(&body),
        )
        .1
    };
    space.awaited("began");
    once("POST /v1/cards/1/cancel", json!({}));
    space.ok(&["retry", "1"]);
    until("it runs again", || space.read("began") == "2\n");
    once("POST /v1/cards/1/cancel", json!({}));
    space.write("go", "");
    space.ok(&["wait", "1"]);
    for _ in 0..2 {
        space.exits(1, &["wait", "2"]);
        once("POST /v1/retries", json!({"all": true}));
    }
    space.ok(&[
        "complete",
        "--token",
        once("POST /v1/claims", json!({"count": 2}))[0]["token"]
            .as_str()
            .unwrap(),
    ]);
    once("POST /v1/claims", json!({"count": 2}));
    assert_eq!(
        json!(["1", "2", "5"].map(|card| space.card(card)["attempts"].clone())),
        json!([2, 2, 0])
    );
}
