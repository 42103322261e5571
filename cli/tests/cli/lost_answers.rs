//! A command whose answer is lost changes the board once, and reports no failure that did not
//! happen.

use std::io::Read;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};

use crate::http::Api;
use crate::machines::pass_on;
use crate::support::{Ran, Space, assert_has, assert_has_none};

/// Runs a command through a relay that loses the first answer.
///
/// Once the server has begun that answer, the relay calls `meanwhile` and hangs up. It passes later
/// connections on untouched.
fn with_first_answer_lost(
    space: &Space,
    args: &[&str],
    meanwhile: impl FnOnce() + Send + 'static,
) -> Ran {
    let api = Api::of(space);
    let address = api.url.trim_start_matches("http://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        let mut server = TcpStream::connect(&address).unwrap();
        pass_on(&client, &server);
        server.read_exact(&mut [0]).unwrap();
        meanwhile();
        client.shutdown(Shutdown::Both).unwrap();

        for client in listener.incoming() {
            let client = client.unwrap();
            let server = TcpStream::connect(&address).unwrap();
            pass_on(&client, &server);
            pass_on(&server, &client);
        }
    });
    space.relevo(&[args, &["--server", &url, "--token", api.token.trim()]].concat())
}

#[test]
fn a_change_is_made_once_and_reported_as_made() {
    let space = Space::new();
    let _server = space.serve();
    space.write("cards.jsonl", "{\"title\": \"imported\"}\n");
    space.wait_until(
        &space.add("test -e fixed", &["--max-attempts", "1"]),
        "failed exit_status",
    );
    space.write("fixed", "");
    let cases: [(&[&str], &str); 5] = [
        (&["add", "added"], "2"),
        (&["import", "cards.jsonl", "--json"], "\"added\":1"),
        (&["note", "2", "hurry", "--json"], "added"),
        (&["cancel", "2", "--json"], "cancelled"),
        (&["retry", "--all", "--json"], "\"id\":1"),
    ];
    for (args, said) in cases {
        let ran = with_first_answer_lost(&space, args, || {});
        assert_eq!(ran.status, 0, "{args:?}: {}", ran.err);
        assert_has(&ran.out, &[said]);
    }
    assert_eq!(space.lines(&["list"]).len(), 3);
    assert_eq!(space.story("2").matches("noted").count(), 1);
}

#[test]
fn a_repeat_finds_its_run_although_the_flow_could_not_be_started_now() {
    let space = Space::new();
    let _server = space.serve();
    for (args, id) in [
        (&["add", "run", "--flow", "f"][..], "1"),
        (&["run", "f"][..], ""),
    ] {
        space.write("flows/f.md", "---\nrun: 'true'\n---\n");
        let file = space.root.join("flows/f.md");
        let ran = with_first_answer_lost(&space, args, || std::fs::remove_file(file).unwrap());
        assert_eq!(ran.status, 0, "{args:?}: {}", ran.err);
        assert_has(&ran.out, &[id]);
    }
    let mut runs = space.lines(&["list"]);
    runs.retain(|card| card["parent"].is_null());
    assert_eq!(runs.len(), 2);
}

#[test]
fn an_error_after_a_lost_answer_says_that_the_change_may_have_been_made() {
    let space = Space::new();
    let _server = space.serve();
    let ran = with_first_answer_lost(&space, &["cancel", "7"], || {});
    assert_has(&ran.err, &["may have been made"]);
    assert_has_none(&space.relevo(&["cancel", "7"]).err, &["may have been made"]);
}

#[test]
fn on_the_local_socket_a_token_is_made_once_and_shown() {
    let space = Space::new();
    let _server = space.serve();
    let socket = space.root.join(".relevo/socket");
    let aside = space.root.join("socket");
    std::fs::rename(&socket, &aside).unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    // The relay takes the socket's place for one connection, and hangs up at the first byte of
    // the answer.
    let relay = std::thread::spawn(move || {
        let near = listener.accept().unwrap().0;
        let far = UnixStream::connect(&aside).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &near, &mut &far));
            (&far).read_exact(&mut [0]).unwrap();
            std::fs::rename(&aside, &socket).unwrap();
            near.shutdown(Shutdown::Both).unwrap();
        });
    });
    let token = space.ok(&["tokens", "create", "box", "--role", "read"]);
    relay.join().unwrap();
    let answer = Api::of(&space)
        .with(&token)
        .request("GET /v1/whoami")
        .send()
        .unwrap();
    assert!(answer.status().is_success());
}
