//! Several processes, one store.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_second_server_exits_and_names_the_first() {
    let space = Space::new();
    let first = space.serve();
    assert!(space.exits(3, &["serve"]).err.contains(&format!("pid {}", first.0.id())));
    assert_eq!(json_lines(&space.read(".relevo/server.json"))[0]["pid"], first.0.id());
}

#[test]
fn fifty_commands_at_once_all_succeed_with_the_server_down_starting_up_stopping_and_killed() {
    let space = Space::new();
    let mut ids = BTreeSet::new();
    let mut burst = |meanwhile: &mut dyn FnMut()| {
        std::thread::scope(|scope| {
            let adds: Vec<_> = (0..50).map(|_| scope.spawn(|| space.ok(&["add", "job"]))).collect();
            meanwhile();
            ids.extend(adds.into_iter().map(|add| add.join().unwrap()));
        });
    };
    let mut server = None;
    burst(&mut || {});
    burst(&mut || server = Some(space.serve()));
    burst(&mut || {});
    burst(&mut || assert_eq!(server.take().unwrap().end_by(Signal::TERM), Some(0)));
    server = Some(space.serve());
    burst(&mut || _ = server.take().unwrap().end_by(Signal::KILL));
    assert_eq!((ids.len(), space.lines(&["list"]).len()), (250, 250));
}

#[test]
fn run_follows_a_server_and_takes_over_if_it_goes() {
    let space = Space::new();
    let server = space.serve();
    space.add(&format!("echo > started; {GATE}"), &[]);
    space.add("exit 7", &["--after", "1"]);
    space.awaited("started");
    let mut run = Process(
        space.command(&["run"]).stderr(std::fs::File::create(space.root.join("said")).unwrap()).spawn().unwrap(),
    );
    assert!(space.awaited("said").starts_with("following"));
    server.end_by(Signal::TERM);
    space.write("go", "");
    assert_eq!((run.0.wait().unwrap().code(), space.stands("2").as_str()), (Some(1), "failed exit_status"));
}

#[test]
fn the_network_api_needs_the_owners_token() {
    let space = Space::new();
    let _server = space.serve();
    let url = json_lines(&space.read(".relevo/server.json"))[0]["url"].as_str().unwrap().to_owned();
    let status = |header: &str| {
        let (mut stream, mut answer) = (std::net::TcpStream::connect(&url["http://".len()..]).unwrap(), String::new());
        write!(stream, "GET /v1/board HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{header}\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer[9..12].to_owned()
    };
    let owner = format!("Authorization: Bearer {}\r\n", space.read(".relevo/token"));
    assert_eq!([status(""), status("Authorization: Bearer wrong\r\n"), status(&owner)], ["401", "401", "200"]);
}
