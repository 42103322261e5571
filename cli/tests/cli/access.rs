//! Who the HTTP API lets in.

use std::io::Write;
use std::process::Command;

use serde_json::json;

use crate::http::{Api, answer};
use crate::needs;
use crate::support::*;

#[test]
fn every_route_refuses_no_token_and_the_wrong_role_and_no_get_changes_anything() {
    let space = Space::new();
    space.ok(&["add", "t"]);
    let [reader, worker] =
        ["read", "work"].map(|role| space.ok(&["tokens", "create", role, "--role", role]));
    let _server = space.serve();
    let (api, mut routes) = (Api::of(&space), 0);
    let attempt = api
        .with(&worker)
        .ok("POST /v1/claims", json!({"worker": "root", "lease": "1h"}))[0]["token"]
        .as_str()
        .unwrap()
        .to_owned();
    let events = space.lines(&["events"]);
    assert_eq!(events.last().unwrap()["actor"], "worker:work/root");
    for (path, methods) in api.ok("GET /v1/openapi.json", json!({}))["paths"]
        .as_object()
        .unwrap()
    {
        for method in methods
            .as_object()
            .unwrap()
            .keys()
            .filter(|_| !["/v1/openapi.json", "/v1/sessions"].contains(&path.as_str()))
        {
            let route = format!("{} {}", method.to_uppercase(), path.replace("{card}", "1"));
            let status = |token: &str| {
                api.with(token)
                    .request(&route)
                    .send()
                    .unwrap()
                    .status()
                    .as_u16()
            };
            assert_eq!([status(""), status("wrong")], [401, 401], "{route}");
            assert_eq!(status(&reader) == 403, method != "get", "{route}");
            if method != "get" && !["/v1/claims", "/v1/completions"].contains(&path.as_str()) {
                assert_eq!(status(&worker), 403, "{route}");
            }
            if !path.starts_with("/v1/attempt/")
                && !["POST /v1/cards", "GET /v1/cards/1"].contains(&route.as_str())
            {
                assert_eq!(status(&attempt), 403, "{route}");
            }
            routes += 1;
        }
    }
    assert!(routes > 40 && space.lines(&["events"]) == events);
    assert_eq!(
        [
            "POST /v1/backups",
            "POST /v1/tokens",
            "GET /v1/nope",
            "PUT /v1/cards"
        ]
        .map(|route| api.status(route, json!({}))),
        [403, 403, 404, 405]
    );

    let attempt = api.with(&attempt);
    assert_eq!(
        [
            json!({"title": "t", "run": "id"}),
            json!({"title": "t", "inputs": "/etc/passwd"}),
            json!({"title": "t"})
        ]
        .map(|child| attempt.status("POST /v1/cards", child)),
        [409, 409, 200]
    );
    assert_eq!(
        attempt.status(
            "POST /v1/attempt/complete",
            json!({"outputs": [".relevo/token"]})
        ),
        409
    );
    space.ok(&["tokens", "revoke", "work"]);
    assert_eq!(api.with(&worker).status("POST /v1/claims", json!({})), 401);
    assert!(!space.read(".relevo/tokens.json").contains(&reader));
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_the_owners_token() {
    let space = Space::new();
    space.write("relevo.toml", "server.names = ['mini.example']");
    let _server = space.serve();
    let api = Api::of(&space);
    let headers = [
        ("host", "evil.example"),
        ("host", "localhost.evil.example"),
        ("origin", "http://evil.example"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
    ];
    for (name, value) in headers {
        assert_eq!(
            ["GET /v1/board", "GET /"]
                .map(|route| answer(api.request(route).header(name, value)).0),
            [403, 403],
            "{value}"
        );
    }
    for (name, value) in [
        ("host", "MINI.example:80"),
        ("host", "[::1]:9"),
        ("origin", &api.url),
    ] {
        assert_eq!(
            answer(api.request("GET /v1/board").header(name, value)).0,
            200,
            "{value}"
        );
    }
    let page = api.with("").request("GET /").send().unwrap();
    assert_has(
        page.headers()["content-security-policy"].to_str().unwrap(),
        &["default-src 'none'", "frame-ancestors 'none'"],
    );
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
    crate::machines::make_certificate(&space);
    space.write(
        "relevo.toml",
        "[server]\ntls_cert = 'cert.pem'\ntls_key = 'key.pem'",
    );
    let _server = space.serve();
    let api = Api::of(&space);
    let mut curl = Command::new("curl");
    curl.args([
        "-sS",
        "--cacert",
        "cert.pem",
        "-H",
        &format!("Authorization: Bearer {}", api.token),
        &format!("{}/v1/whoami", api.url),
    ]);
    let said = curl
        .current_dir(&space.root)
        .env_clear()
        .output()
        .unwrap()
        .stdout;
    assert!(
        api.url.starts_with("https://")
            && String::from_utf8_lossy(&said).contains(r#""role":"owner""#)
    );
}

#[test]
fn too_much_at_once_gets_413_or_429_and_then_service_resumes() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);
    let promise = |bytes: usize| {
        let mut stream =
            std::net::TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
        let head = format!(
            "POST /v1/imports HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: {bytes}\r\n\r\n",
            api.token
        );
        stream.write_all(head.as_bytes()).map(|()| stream).unwrap()
    };
    let mut status = [0; 12];
    std::io::Read::read_exact(&mut promise(65 << 20), &mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    let held = [promise(64 << 20), promise((64 << 20) - 1000)];
    until("it is full", || {
        api.status(
            "POST /v1/batches",
            json!({"cards": [], "padding": "x".repeat(1000)}),
        ) == 429
    });
    assert_eq!(space.ok(&["add", "the command line still works"]), "1");
    drop(held);
    until("it has room", || {
        api.status("POST /v1/claims", json!({})) == 200
    });
}
