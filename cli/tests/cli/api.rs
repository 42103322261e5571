//! What programs do over HTTP and MCP.

use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use crate::http::{Api, answer};
use crate::needs;
use crate::support::{
    GATE, Process, Space, assert_has, column, in_project, items, json_lines, succeed, text, until,
    words,
};

/// Sends a request under the one idempotency key that these tests use, and returns the answer's
/// body.
fn send_with_key(api: &Api, route: &str, body: Value) -> Value {
    let request = api
        .request(route)
        .header("Idempotency-Key", "one key for all");
    answer(request.json(&body)).body
}

#[test]
fn batches_are_created_claimed_and_completed_with_a_result_for_each_and_safely_repeated() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);

    let cards = json!({"cards": [
        {"title": "a", "key": "a"},
        {"title": "b", "outputs": "b.md"},
        {"title": "c", "after": "a"},
    ]});
    for _ in 0..2 {
        let added = send_with_key(&api, "POST /v1/batches", cards.clone());
        assert_eq!(added["ids"], json!([1, 2, 3]));
    }
    let misspelt = json!({"cards": [{"title": "ok"}, {"titel": "x"}]});
    let refusal = answer(api.request("POST /v1/batches").json(&misspelt));
    assert_eq!(refusal.body["error"]["index"], 1);

    let claims = send_with_key(&api, "POST /v1/claims", json!({"count": 5}));
    let again = send_with_key(&api, "POST /v1/claims", json!({"count": 5}));
    assert_eq!(items(&claims).len(), 2);
    assert_eq!(claims[0]["token"], again[0]["token"]);

    let results = json!([
        {"token": claims[1]["token"]},
        {"token": claims[0]["token"], "summary": "fine"},
        {"token": "junk"},
    ]);
    let done = api.ok(
        "POST /v1/completions",
        json!({"results": results, "claim": {}}),
    );
    assert_eq!(done["results"][0]["error"]["kind"], "failed");
    assert_eq!(done["results"][1]["state"], "done");
    assert_eq!(done["results"][2]["error"]["kind"], "refused");
    assert_eq!(done["claims"][0]["id"], 3);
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
    let token = text(&claims[0]["token"]);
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

/// Follows a list's cursor to its end, and returns this field of every row.
fn follow_cursor(api: &Api, list: &str, query: &str, field: &str) -> Vec<u64> {
    let mut seen = Vec::new();
    let mut after = json!(0);
    while !after.is_null() {
        let page = api.ok(&format!("GET /v1/{list}?{query}&after={after}"), json!({}));
        for row in items(&page[list]) {
            seen.push(row[field].as_u64().unwrap());
        }
        if page["more"] == false {
            break;
        }
        after = page["next"].clone();
    }
    seen
}

#[test]
fn cursors_go_through_every_card_and_event_in_both_directions() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);
    let card = |n| json!({"title": if n % 7 == 0 { "Seventh" } else { "other" }});
    let cards: Vec<_> = (1..=300).map(card).collect();
    api.ok("POST /v1/batches", json!({"cards": cards}));

    for newest_first in [false, true] {
        let mut sevenths: Vec<u64> = (7..=300).step_by(7).collect();
        if newest_first {
            sevenths.reverse();
        }
        let query = format!("text=seventh&limit=5&newest_first={newest_first}");
        assert_eq!(follow_cursor(&api, "cards", &query, "id"), sevenths);
        assert_eq!(follow_cursor(&api, "events", &query, "card"), sevenths);
    }
    assert_eq!(
        api.text("GET /v1/export?format=csv&table=cards").trim_end(),
        space.ok(&["export", "--format", "csv", "--table", "cards"])
    );
}

#[test]
fn the_event_stream_resumes_from_a_sequence_number_and_ends_with_its_token() {
    let space = Space::new();
    for title in ["one", "two"] {
        space.ok(&["add", title]);
    }
    let token = space.ok(&["tokens", "create", "watcher", "--role", "read"]);
    let _server = space.serve();
    let watcher = Api::of(&space).with(&token);
    let request = watcher.request("GET /v1/events/stream?kind=created&after=0");
    let response = request.header("Last-Event-ID", "1").send().unwrap();
    // The server may end the stream by hanging up, which reads as an error.
    let lines = BufReader::new(response).lines().map_while(Result::ok);
    let mut events = lines.filter_map(|line| json_lines(line.strip_prefix("data: ")?).pop());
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
    let manual = fs::read_to_string(in_project("docs/api.md")).unwrap();
    for (program, file) in [("python3", "worker.py"), ("sh", "worker.sh")] {
        let script = in_project("docs/workers").join(file);
        let code = fs::read_to_string(&script).unwrap();
        assert!(code.lines().count() <= 20);
        assert!(
            manual.contains(&code),
            "docs/api.md does not show {file} as it is"
        );

        let space = Space::new();
        let _server = space.serve();
        let token = space.ok(&["tokens", "create", "shouter", "--role", "work"]);
        let mut worker = space.tool(program);
        worker.arg(script);
        worker.env("URL", Api::of(&space).url).env("TOKEN", token);
        let _worker = Process::quiet(&mut worker);

        for title in ["first \"one\"", "second"] {
            let id = space.ok(&["add", title, "--queue", "shout"]);
            space.ok(&["wait", &id, "--timeout", "25s"]);
            assert_eq!(space.card(&id)["summary"], title.to_uppercase());
        }
        assert_eq!(space.events("completed")[0]["actor"], "worker:shouter");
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
    let attempt = space.claim(&["--lease", "1h"]);
    // Made-up cards hold made-up commands and paths, which must never run.
    space.write("relevo.toml", "hooks.before_attempt = 'false'");
    space.ok(&["pause"]);
    let parameters = "[parameters]\n\
        'path.card' = '3'\n\
        'path.flow' = 'article'\n\
        'query.path' = 'articles/draft.md'";
    space.write("../schemathesis.toml", parameters);
    let mut server = space.serve();
    let api = Api::of(&space);

    schemathesis(
        &space,
        &api.with(&attempt),
        ["--include-path-regex", "/attempt/"],
    );
    schemathesis(
        &space,
        &api,
        [
            "--exclude-path-regex",
            "/attempt/|/(stream|resume|replays)$",
        ],
    );
    assert!(!server.has_ended());

    space.ok(&["resume", "article"]);
    let program = "import sys\n\
        from prometheus_client.parser import text_string_to_metric_families as parse\n\
        values = {s.name: s.value for family in parse(sys.argv[1]) for s in family.samples}\n\
        print(values['relevo_events_total'] > 20)";
    let metrics = api.text("GET /metrics");
    let read = succeed(needs::checker("python").args(["-c", program, &metrics]));
    assert_eq!(read.out, "True\n");
}

/// Sends made-up requests to the routes that `filter` selects. It must find no fault.
fn schemathesis(space: &Space, api: &Api, filter: [&str; 2]) {
    let checks = [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_schema_conformance",
    ];
    let mut command = needs::checker("schemathesis");
    command.current_dir(space.root.join(".."));
    command.args(["run", &format!("{}/v1/openapi.json", api.url)]);
    command.args(["--checks", &checks.join(",")]);
    command.args(["-H", &format!("Authorization: Bearer {}", api.token)]);
    command.args(filter);
    command.args(words(
        "--seed 1 --max-examples 15 --phases coverage,fuzzing",
    ));
    command.args(words("--request-timeout 60 --no-color"));
    command.env("NO_PROXY", "*");
    command.env("SCHEMATHESIS_HOOKS", "no_waiting");
    command.env("PYTHONPATH", in_project("fixtures/checkers"));
    succeed(&mut command);
}

/// A client of `relevo mcp`, over its stdin and stdout.
struct Mcp {
    requests: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _process: Process,
}

impl Mcp {
    fn start(space: &Space) -> Self {
        let mut command = space.command(&["mcp"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Process::start(&mut command);
        let mut mcp = Self {
            requests: process.0.stdin.take().unwrap(),
            answers: BufReader::new(process.0.stdout.take().unwrap()).lines(),
            _process: process,
        };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        });
        mcp.ask("initialize", hello);
        mcp
    }

    /// Sends a request, and returns its result.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = fastrand::u32(..);
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        writeln!(self.requests, "{request}").unwrap();
        let answer = self.answers.next().unwrap().unwrap();
        json_lines(&answer)[0]["result"].clone()
    }

    /// Calls a tool, and returns its text.
    fn call(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        text(&result["content"][0]["text"]).to_owned()
    }
}

#[test]
fn mcp_without_a_token_reads_the_board_adds_cards_and_starts_flows() {
    let space = Space::new();
    space.write(
        "flows/f.md",
        "---\nparams: {who: null}\nrun: echo $RELEVO_PARAM_WHO\n---\n",
    );
    let mut mcp = Mcp::start(&space);
    let tools = mcp.ask("tools/list", json!({}));
    assert_has(&tools.to_string(), &["start_flow", "board"]);

    mcp.call("add", json!({"title": "Call Ana", "labels": ["home"]}));
    let refusal = mcp.call("start_flow", json!({"flow": "f"}));
    assert_has(&refusal, &["`who` has no default"]);

    mcp.call(
        "start_flow",
        json!({"flow": "f", "params": {"who": "otters"}}),
    );
    space.ok(&["run"]);
    assert_has(&mcp.call("list", json!({"label": "home"})), &["Call Ana"]);
    assert_has(&mcp.call("logs", json!({"card": 2})), &[r"otters\n"]);
    assert_has(&mcp.call("board", json!({})), &[r#""done":1"#]);
}

#[test]
fn a_repeated_request_does_not_act_on_what_has_happened_since() {
    let space = Space::new();
    space.add(&format!("echo $RELEVO_ATTEMPT > began; {GATE}"), &[]);
    space.add("false", &["--max-attempts", "1"]);
    for _ in 0..3 {
        space.ok(&["add", "for a worker"]);
    }
    let _server = space.serve();
    let api = Api::of(&space);

    // A repeated cancel spares the attempt that began after it.
    space.awaited("began");
    send_with_key(&api, "POST /v1/cards/1/cancel", json!({}));
    space.ok(&["retry", "1"]);
    until("it runs again", || space.read("began") == "2\n");
    send_with_key(&api, "POST /v1/cards/1/cancel", json!({}));
    space.write("go", "");
    space.ok(&["wait", "1"]);

    // A repeated retry leaves the card's second failure alone.
    for _ in 0..2 {
        space.exits(1, &["wait", "2"]);
        send_with_key(&api, "POST /v1/retries", json!({"all": true}));
    }

    // A repeated claim takes no new card in place of the one that is done.
    let claims = send_with_key(&api, "POST /v1/claims", json!({"count": 2}));
    space.ok(&["complete", "--token", text(&claims[0]["token"])]);
    send_with_key(&api, "POST /v1/claims", json!({"count": 2}));

    assert_eq!(space.card("1")["attempts"], 2);
    assert_eq!(space.card("2")["attempts"], 2);
    assert_eq!(space.card("5")["attempts"], 0);
}

#[test]
fn callers_whose_requests_share_a_commit_each_get_their_own_answers() {
    let space = Space::new();
    let _server = space.serve();
    let work = |caller: usize| {
        let api = Api::of(&space);
        let queue = format!("q{caller}");
        for _ in 0..10 {
            let cards = vec![json!({ "title": queue, "queue": queue }); caller];
            let added = api.ok("POST /v1/batches", json!({ "cards": cards }));
            let claims = api.ok(
                "POST /v1/claims",
                json!({ "queue": queue, "count": 99, "compact": true }),
            );
            assert_eq!(column(items(&claims), "id"), added["ids"]);

            let results: Vec<_> = items(&claims)
                .iter()
                .map(|claim| json!({ "token": claim["token"] }))
                .collect();
            let completed = api.ok("POST /v1/completions", json!({ "results": results }));
            assert_eq!(
                completed["results"],
                json!(vec![json!({ "state": "done" }); caller])
            );
        }
    };

    std::thread::scope(|scope| {
        for caller in 1..=8 {
            scope.spawn(move || work(caller));
        }
    });
    assert_eq!(space.json(&["board"])["counts"]["done"], 360);
}
