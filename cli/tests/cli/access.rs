//! Who the HTTP API lets in.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::http::{Api, answer};
use crate::machines::make_certificate;
use crate::needs;
use crate::support::{Space, assert_has, assert_has_none, succeed, text, until};

#[test]
fn every_route_refuses_no_token_and_the_wrong_role_and_no_get_changes_anything() {
    let space = Space::new();
    space.ok(&["add", "t"]);
    let reader_token = space.ok(&["tokens", "create", "read", "--role", "read"]);
    let worker_token = space.ok(&["tokens", "create", "work", "--role", "work"]);
    let _server = space.serve();
    let owner = Api::of(&space);
    let reader = owner.with(&reader_token);
    let worker = owner.with(&worker_token);
    let claims = worker.ok("POST /v1/claims", json!({"worker": "root", "lease": "1h"}));
    let attempt = owner.with(text(&claims[0]["token"]));
    let events = space.lines(&["events"]);
    assert_eq!(events.last().unwrap()["actor"], "worker:work/root");

    let routes = guarded_routes(&owner);
    assert!(routes.len() > 40);

    for route in &routes {
        let status = |api: &Api| api.request(route).send().unwrap().status().as_u16();
        let (method, path) = route.split_once(' ').unwrap();
        let changes = method != "GET";
        let is_for_workers = ["/v1/claims", "/v1/completions"].contains(&path);
        let is_for_attempts = path.starts_with("/v1/attempt/")
            || ["POST /v1/cards", "GET /v1/cards/1"].contains(&route.as_str());

        assert_eq!(status(&owner.with("")), 401, "{route}");
        assert_eq!(status(&owner.with("wrong")), 401, "{route}");
        assert_eq!(status(&reader) == 403, changes, "{route}");
        if changes && !is_for_workers {
            assert_eq!(status(&worker), 403, "{route}");
        }
        if !is_for_attempts {
            assert_eq!(status(&attempt), 403, "{route}");
        }
    }
    assert_eq!(space.lines(&["events"]), events);

    // The first two are only for the local socket.
    assert_eq!(owner.status("POST /v1/backups", json!({})), 403);
    assert_eq!(owner.status("POST /v1/tokens", json!({})), 403);
    assert_eq!(owner.status("GET /v1/nope", json!({})), 404);
    assert_eq!(owner.status("PUT /v1/cards", json!({})), 405);

    // An attempt may add a plain child, but reaches neither a shell nor the server's files.
    let add_child = |child| attempt.status("POST /v1/cards", child);
    assert_eq!(add_child(json!({"title": "t", "run": "id"})), 409);
    assert_eq!(
        add_child(json!({"title": "t", "inputs": "/etc/passwd"})),
        409
    );
    assert_eq!(add_child(json!({"title": "t"})), 200);

    let owners_token = json!({"outputs": [".relevo/token"]});
    assert_eq!(
        attempt.status("POST /v1/attempt/complete", owners_token),
        409
    );

    space.ok(&["tokens", "revoke", "work"]);
    assert_eq!(worker.status("POST /v1/claims", json!({})), 401);
    assert_has_none(&space.read(".relevo/tokens.json"), &[&reader_token]);
}

/// Every documented route that needs a token, with card 1 where it takes a card.
fn guarded_routes(api: &Api) -> Vec<String> {
    let document = api.ok("GET /v1/openapi.json", json!({}));
    let mut routes = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        // A ticket and a signature stand in for a token at the last two.
        if ["/v1/openapi.json", "/v1/sessions", "/v1/hooks/{flow}"].contains(&path.as_str()) {
            continue;
        }
        let path = path.replace("{card}", "1");
        for method in methods.as_object().unwrap().keys() {
            routes.push(format!("{} {path}", method.to_uppercase()));
        }
    }
    routes
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_the_owners_token() {
    let space = Space::new();
    space.write("relevo.toml", "server.names = ['mini.example']");
    let _server = space.serve();
    let api = Api::of(&space);
    let status = |route: &str, header: &str, value: &str| {
        answer(api.request(route).header(header, value)).status
    };

    let foreign = [
        ("host", "evil.example"),
        ("host", "localhost.evil.example"),
        ("origin", "http://evil.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
    ];
    for (header, value) in foreign {
        assert_eq!(status("GET /v1/board", header, value), 403, "{value}");
        assert_eq!(status("GET /", header, value), 403, "{value}");
    }
    let own = [
        ("host", "MINI.example:80"),
        ("host", "[::1]:9"),
        ("origin", &api.url),
    ];
    for (header, value) in own {
        assert_eq!(status("GET /v1/board", header, value), 200, "{value}");
    }

    let page = api.with("").request("GET /").send().unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert_has(policy, &["default-src 'none'", "frame-ancestors 'none'"]);
}

#[test]
fn beyond_loopback_it_needs_tls() {
    let space = Space::new();
    assert_has(
        &space.exits(2, &["serve", "--listen", "0.0.0.0:0"]).err,
        &["server.tls_cert", "--insecure"],
    );
}

#[test]
#[ignore = "needs curl"]
fn curl_reaches_the_api_over_tls() {
    needs::programs(&["curl"]);
    let space = Space::new();
    make_certificate(&space);
    space.write(
        "relevo.toml",
        "[server]\ntls_cert = 'cert.pem'\ntls_key = 'key.pem'",
    );
    let _server = space.serve();
    let api = Api::of(&space);
    assert!(api.url.starts_with("https://"));

    let mut curl = space.tool("curl");
    curl.args(["-sS", "--cacert", "cert.pem"]);
    curl.args(["-H", &format!("Authorization: Bearer {}", api.token)]);
    curl.arg(format!("{}/v1/whoami", api.url));
    assert_has(&succeed(&mut curl).out, &[r#""role":"owner""#]);
}

/// Sends the head of a request that promises a body of this size, and none of the body.
fn promise_body(api: &Api, bytes: usize) -> TcpStream {
    let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
    let token = &api.token;
    let head = format!(
        "POST /v1/imports HTTP/1.1\r\n\
         Host: localhost\r\n\
         Authorization: Bearer {token}\r\n\
         Content-Length: {bytes}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

#[test]
fn too_much_at_once_gets_413_or_429_and_then_service_resumes() {
    const MIB: usize = 1 << 20;
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);

    let mut status = [0; 12];
    promise_body(&api, 65 * MIB)
        .read_exact(&mut status)
        .unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    // These two leave room for 1000 bytes more.
    let held = [
        promise_body(&api, 64 * MIB),
        promise_body(&api, 64 * MIB - 1000),
    ];
    let batch = json!({"cards": [], "padding": "x".repeat(1000)});
    until("it is full", || {
        api.status("POST /v1/batches", batch.clone()) == 429
    });
    assert_eq!(space.ok(&["add", "the command line still works"]), "1");

    drop(held);
    until("it has room", || {
        api.status("POST /v1/claims", json!({})) == 200
    });
}
