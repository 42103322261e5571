//! Several processes, one store.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_second_server_exits_and_names_the_first() {
    let space = Space::new();
    let first = space.serve();
    assert!(
        space
            .exits(3, &["serve"])
            .err
            .contains(&format!("pid {}", first.0.id()))
    );
    assert_eq!(
        json_lines(&space.read(".relevo/server.json"))[0]["pid"],
        first.0.id()
    );
}

#[test]
fn fifty_commands_at_once_all_succeed_with_the_server_down_starting_up_stopping_and_killed() {
    let space = Space::new();
    let mut ids = BTreeSet::new();
    let mut burst = |meanwhile: &mut dyn FnMut()| {
        std::thread::scope(|scope| {
            let adds: Vec<_> = (0..50)
                .map(|_| scope.spawn(|| space.ok(&["add", "job"])))
                .collect();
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
        space
            .command(&["run"])
            .stderr(std::fs::File::create(space.root.join("said")).unwrap())
            .spawn()
            .unwrap(),
    );
    assert!(space.awaited("said").starts_with("following"));
    server.end_by(Signal::TERM);
    space.write("go", "");
    assert_eq!(
        (run.0.wait().unwrap().code(), space.stands("2").as_str()),
        (Some(1), "failed exit_status")
    );
}
