//! What is counted, and how wide an outage is, with scripts in the clients' places.

use serde_json::{Value, json};

use crate::agents::scripted;
use crate::support::{Space, assert_has, until, words};

fn printing(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("echo '{event}'\n"))
        .collect()
}

fn claude_message(usage: Value) -> Value {
    json!({ "type": "assistant", "message": { "id": "m", "content": [{ "type": "text", "text": "Hm." }], "usage": usage } })
}

fn usd_of_first_attempt(space: &Space) -> f64 {
    space.events("measured")[0]["usage"]["usd"]
        .as_f64()
        .unwrap()
}

#[test]
fn a_timed_out_attempt_counts_against_the_budget_with_no_prices_set() {
    let message = claude_message(json!({ "input_tokens": 2_000_000, "output_tokens": 0 }));
    let space = scripted(
        "claude-code",
        &format!("{}exec sleep 100", printing(&[message])),
        "budget.usd_per_day = 5",
    );
    let _server = space.serve();
    space.ok(&words("add t --agent a --timeout 1s --backoff 0s"));
    space.wait_until("1", "pending budget");
    assert_eq!(usd_of_first_attempt(&space), 10.0);
    assert_eq!(space.card("1")["attempts"], 1);
}

#[test]
fn an_attempt_whose_keeper_is_killed_is_counted_from_its_log_with_cached_tokens_at_their_price() {
    let message = claude_message(
        json!({ "input_tokens": 1_000_000, "cache_read_input_tokens": 2_000_000, "output_tokens": 0 }),
    );
    let script = format!(
        "{}until grep -qs Hm \"$RELEVO_ATTEMPT_DIR\"/*log*; do sleep 0.02; done; kill -9 $PPID",
        printing(&[message])
    );
    let space = scripted(
        "claude-code",
        &script,
        "confine = false\nprices.m = { input = 3, output = 15, cached = 0.5 }",
    );
    space.write("agents/a.md", "---\nmodel: m\n---\nWork.");
    space.ok(&words("add t --agent a --max-attempts 1"));
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "failed process_lost");
    assert_eq!(usd_of_first_attempt(&space), 4.0);
}

#[test]
fn a_limit_on_one_model_holds_only_that_model_and_its_probes_are_counted() {
    let limited = printing(&[
        json!({ "type": "rate_limit_event", "rate_limit_info": { "status": "rejected", "rateLimitType": "seven_day_opus" } }),
        json!({ "type": "result", "subtype": "success", "is_error": true, "api_error_status": 429 }),
    ]);
    let by_model = json!({ "m": { "inputTokens": 9, "outputTokens": 1 } });
    let finished = printing(&[
        json!({ "type": "result", "subtype": "success", "total_cost_usd": 0.25, "modelUsage": by_model }),
    ]);
    let script = format!(
        "case \"$*\" in *opus*) test -e reset || {{ {limited} exit; }};; esac\nrelevo complete\n{finished}"
    );
    let space = scripted("claude-code", &script, "");
    for model in ["opus", "sonnet"] {
        space.write(
            &format!("agents/{model}.md"),
            format!("---\nmodel: {model}\n---\nWork."),
        );
    }
    let _server = space.serve();
    space.ok(&words("add t --agent opus"));
    until("the limit is noticed", || {
        space
            .relevo(&["health"])
            .out
            .contains("the model `opus` of the harness `main`")
    });

    space.ok(&words("add t --agent sonnet"));
    space.wait_until("2", "done");
    assert_eq!(space.stands("1"), "pending harness_down");

    space.write("reset", "");
    space.wait_until("1", "done");
    assert_eq!(space.events("probed")[0]["usage"]["usd"], 0.25);
    space.write(
        "relevo.toml",
        format!("budget.usd_per_day = 0.7\n{}", space.read("relevo.toml")),
    );
    space.ok(&words("add t --agent sonnet"));
    space.wait_until("3", "pending budget");
}

#[test]
fn codex_out_of_credit_is_an_outage_and_costs_no_attempt() {
    for message in [
        "Your workspace is out of credits.",
        "You hit your spend cap.",
    ] {
        let space = scripted(
            "codex",
            &printing(&[json!({ "type": "turn.failed", "error": { "message": message } })]),
            "",
        );
        space.ok(&words("add t --agent a"));
        space.relevo(&["run"]);
        assert_has(&space.message("1"), &["usage limit"]);
        assert_eq!(space.card("1")["failures"], 0);
    }
}
