//! What a team's own workers need: limited tokens, limits on queues and labels, handing a card back,
//! and clients that are generated from `openapi.json`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::http::Api;
use crate::needs::{checker, installed, on_path};
use crate::support::{GATE, Space, assert_has, in_project, items, succeed, text, until, words};

fn token(space: &Space, arguments: &str) -> Api {
    Api::of(space).with(
        space
            .ok(&words(&format!("tokens create {arguments}")))
            .trim(),
    )
}

fn claims(api: &Api, queue: &str) -> Vec<Value> {
    items(&api.ok("POST /v1/claims", json!({ "queue": queue, "count": 10 }))).to_vec()
}

#[test]
fn a_token_reaches_only_its_queues_or_flows_and_only_until_it_expires() {
    let space = Space::new();
    space.write("flows/mine.md", "---\nqueue: photos\n---\n");
    space.write("flows/other.md", "---\nqueue: photos\n---\n");
    let _server = space.serve();
    space.ok(&words("add secret --queue payroll"));
    space.ok(&words("run other --detach"));

    let of_flow = token(&space, "starter --role owner --flow mine");
    assert_eq!(of_flow.ok("POST /v1/flows/mine/runs", json!({}))["id"], 3);
    assert_eq!(claims(&of_flow, "photos").len(), 1);
    assert_ne!(of_flow.status("POST /v1/flows/other/runs", json!({})), 200);
    assert_eq!(
        of_flow.status("POST /v1/cards", json!({ "title": "t", "run": "true" })),
        403
    );

    let of_queue = token(&space, "resizer --role work --queue photos");
    assert_ne!(
        of_queue.status("POST /v1/claims", json!({ "queue": "payroll" })),
        200
    );
    assert!(!of_queue.text("GET /v1/cards/1").contains("secret"));
    assert!(!of_queue.text("GET /v1/events").contains("secret"));
    assert_eq!(claims(&of_queue, "photos").len(), 1);

    let brief = token(&space, "brief --role read --expires 2s");
    until("it has expired", || {
        brief.request("GET /v1/whoami").send().unwrap().status() == 401
    });
}

#[test]
fn a_queue_and_a_label_keep_to_their_limits() {
    let space = Space::new();
    space.write("relevo.toml", "concurrency = 4\nqueues.two.concurrency = 2\nqueues.slow.rate = '1/h'\nlabels.gpu.concurrency = 1\nlabels.api.rate = '5/s'");
    let _server = space.serve();
    let api = Api::of(&space);
    for _ in 0..3 {
        space.ok(&words("add t --queue two"));
        space.ok(&words("add t --queue slow"));
    }
    let held = claims(&api, "two");
    assert_eq!((held.len(), claims(&api, "two").len()), (2, 0));
    api.with(text(&held[0]["token"]))
        .ok("POST /v1/attempt/complete", json!({}));
    assert_eq!(claims(&api, "two").len(), 1);
    assert_eq!(
        (claims(&api, "slow").len(), claims(&api, "slow").len()),
        (1, 0)
    );

    let [first, second] = [(); 2].map(|()| space.add(GATE, &["--label", "gpu"]));
    until("the first runs", || {
        space.card(&first)["state"] == "running"
    });
    assert_has(
        &space.ok(&["why", &second]),
        &["the label `gpu` is at its limit"],
    );
    space.write("go", "");
    space.wait_until(&second, "done");

    let starts = [(); 3]
        .map(|()| space.add("true", &["--label", "api"]))
        .map(|id| {
            space.wait_until(&id, "done");
            let claimed = space
                .lines(&["events", "--card", &id, "--kind", "claimed"])
                .remove(0);
            serde_json::from_value::<relevo_core::Time>(claimed["time"].clone())
                .unwrap()
                .millis()
        });
    assert!(
        starts[1] - starts[0] >= 200 && starts[2] - starts[1] >= 200,
        "{starts:?}"
    );
}

#[test]
fn a_card_that_is_handed_back_loses_no_attempt_and_waits_until_its_time() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);
    space.ok(&words("add t --queue q --max-attempts 1"));
    for until in [None, None, Some("1h")] {
        let claim = claims(&api, "q").remove(0);
        api.with(text(&claim["token"]))
            .ok("POST /v1/attempt/hand-back", json!({ "until": until }));
    }
    assert!(claims(&api, "q").is_empty());
    let card = space.card("1");
    assert_eq!(
        (text(&card["state"]), &card["failures"]),
        ("pending", &json!(0))
    );
}

/// Runs a worker that must hand the first card back and then complete it, and fail the second.
fn assert_works(space: &Space, worker: &mut Command) {
    let _server = space.serve();
    space.ok(&words("add good --queue q"));
    space.ok(&words("add bad --queue q --max-attempts 1"));
    let api = token(space, "worker --role work");
    assert_eq!(
        succeed(
            worker
                .args([&api.url, &api.token])
                .env("NO_PROXY", "127.0.0.1")
        )
        .out
        .trim(),
        "pending done failed"
    );
    assert_eq!(space.card("1")["summary"], "did good");
}

#[test]
#[ignore = "needs the Python checkers"]
fn a_generated_python_client_runs_a_worker() {
    let space = Space::new();
    let mut generate = checker("openapi-python-client");
    generate
        .args(["generate", "--meta", "none", "--fail-on-warning", "--path"])
        .arg(in_project("docs/openapi.json"));
    generate
        .arg("--output-path")
        .arg(space.root.join("relevo_client"));
    succeed(generate.env("PATH", installed("checkers/.venv/bin")));
    assert_works(
        &space,
        checker("python")
            .arg("generated_worker.py")
            .env("PYTHONPATH", &space.root),
    );
}

#[test]
#[ignore = "needs the TypeScript tools"]
fn a_generated_typescript_client_runs_a_worker() {
    let space = Space::new();
    let tools = installed("typescript/node_modules");
    std::os::unix::fs::symlink(&tools, space.root.join("node_modules")).unwrap();
    fs::copy(
        in_project("fixtures/typescript/worker.mts"),
        space.root.join("worker.mts"),
    )
    .unwrap();
    let node = |program: &str| {
        let mut command = Command::new(on_path("node"));
        command.current_dir(&space.root).arg(program);
        command
    };
    succeed(
        node("node_modules/.bin/openapi-typescript")
            .arg(in_project("docs/openapi.json"))
            .args(words("--default-non-nullable=false -o relevo.d.mts")),
    );
    succeed(node("node_modules/.bin/tsc").args(words(
        "--strict --skipLibCheck --module nodenext --target es2022 worker.mts",
    )));
    assert_works(&space, &mut node("worker.mjs"));
}
