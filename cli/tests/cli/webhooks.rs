//! Webhooks in and out, against the reference library of Standard Webhooks and Python's own HMAC.

use serde_json::{Value, json};

use crate::http::{Answer, Api, answer};
use crate::inbox::Inbox;
use crate::needs::checker;
use crate::support::{Space, succeed, text, until};

const SECRET: &str = "whsec_c2VjcmV0LW9mLXRoZS13ZWJob29rLXRlc3Q=";

/// Runs `webhooks.py`, and returns what it prints.
fn reference(arguments: &[&str]) -> Value {
    let mut python = checker("python");
    serde_json::from_str(&succeed(python.arg("webhooks.py").arg(SECRET).args(arguments)).out)
        .unwrap()
}

fn deliver(space: &Space, headers: &Value, body: &str) -> Answer {
    let mut request = Api::of(space)
        .with("")
        .request("POST /v1/hooks/deploy")
        .body(body.to_owned());
    for (name, value) in headers.as_object().unwrap() {
        request = request.header(name, text(value));
    }
    answer(request)
}

fn space_with_webhook(filter: &str) -> Space {
    let space = Space::new();
    space.write("hook.secret", SECRET);
    space.write("relevo.toml", "secrets.HOOK = { file = 'hook.secret' }");
    space.write(
        "flows/deploy.md",
        format!(
            "---\nwebhook: {{ secret: HOOK, {filter} }}\nrun: cat \"$RELEVO_INPUT\" >> seen\n---\n"
        ),
    );
    space
}

#[test]
#[ignore = "needs the Python checkers"]
fn a_signed_delivery_starts_one_run_also_across_a_restart() {
    let space = space_with_webhook("");
    let server = space.serve();
    let body = r#"{"type":"x","title":"$(touch ran) {{date}}"}"#;
    let signed = reference(&["sign", "msg_1", "0", body]);
    assert_eq!(
        deliver(&space, &signed, &body.replace('x', "y")).status,
        401
    );
    assert_eq!(deliver(&space, &json!({}), body).status, 401);
    assert_eq!(
        deliver(&space, &reference(&["sign", "msg_0", "600", body]), body).status,
        401
    );

    assert_eq!(deliver(&space, &signed, body).body["run"], 1);
    space.wait_until("1", "done");
    drop(server);
    let _server = space.serve();
    assert_eq!(
        deliver(&space, &signed, body).body,
        json!({ "run": 1, "repeated": true, "ignored": null })
    );
    assert_eq!(space.read("seen"), body);
    assert!(!space.root.join("ran").exists());
    assert_eq!(space.events("created")[0]["actor"], "webhook:deploy");
}

#[test]
#[ignore = "needs the Python checkers"]
fn a_filter_chooses_among_githubs_deliveries() {
    let space = space_with_webhook("events: push, only: { ref: refs/heads/main }");
    let _server = space.serve();
    let run_for = |id: &str, event: &str, branch: &str| {
        let body = json!({ "ref": format!("refs/heads/{branch}") }).to_string();
        let headers = json!({ "X-Hub-Signature-256": reference(&["github", &body]), "X-GitHub-Delivery": id, "X-GitHub-Event": event });
        let answer = deliver(&space, &headers, &body);
        assert_eq!(answer.status, 200);
        answer.body["run"].as_u64()
    };
    assert_eq!(run_for("a", "issues", "main"), None);
    assert_eq!(run_for("b", "push", "draft"), None);
    assert_eq!(run_for("c", "push", "main"), Some(1));
}

#[test]
#[ignore = "needs the Python checkers"]
fn an_outgoing_webhook_passes_the_reference_librarys_check() {
    let (space, inbox) = (Space::new(), Inbox::new());
    space.write(
        "relevo.toml",
        format!(
            "channels.hook = {{ kind = 'webhook', url = '{}', secret = '{SECRET}' }}",
            inbox.url
        ),
    );
    let _server = space.serve();
    space.add("false", &["--max-attempts", "1"]);
    until("the alert has come", || !inbox.all().is_empty());
    let sent = &inbox.all()[0];
    assert_eq!(
        reference(&["verify", &json!(sent.headers).to_string(), &sent.body])["kind"],
        "alert_raised"
    );
}
