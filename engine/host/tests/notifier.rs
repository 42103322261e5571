//! The notifier on a real board, with a function in place of the channel's service.

use std::fs;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use relevo_core::internal::{Command, MemoryLog, Source};
use relevo_core::{Actor, Change, Code, Engine, Reason, Severity};
use relevo_definitions::settings::Channel;
use relevo_definitions::workspace::Workspace;
use relevo_host::alerts::open_conditions;
use relevo_host::notify::{Failure, Message, Notifier};
use tempfile::TempDir;

const SETTINGS: &str = "[channels.phone]\nkind = 'command'\ncommand = 'true'\n";

/// A board with one channel.
struct Board {
    engine: Engine,
    notifier: Notifier,
    /// The text of each message that the channel took.
    taken: Arc<Mutex<Vec<String>>>,
    _folder: TempDir,
}

impl Board {
    /// `answer` is given the text of each message that is tried.
    fn new(answer: impl Fn(&str) -> Result<(), Failure> + Send + Sync + 'static) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("relevo.toml"), SETTINGS).unwrap();
        let workspace = Arc::new(Workspace::at(folder.path()).unwrap());
        let engine = Engine::simulated(Arc::new(MemoryLog::default())).unwrap();
        let taken = Arc::new(Mutex::new(Vec::new()));
        let record = taken.clone();
        let transport = move |_: &Workspace, _: &Channel, message: &Message| {
            answer(&message.text)?;
            record.lock().unwrap().push(message.text.clone());
            Ok(())
        };
        Self {
            notifier: Notifier::with_transport(engine.clone(), workspace, Box::new(transport)),
            engine,
            taken,
            _folder: folder,
        }
    }

    fn raise(&self, key: &str, text: &str) {
        let raised = Change::AlertRaised {
            key: key.to_owned(),
            reason: Reason::new(Code::LowDisk, text),
            severity: Severity::Attention,
            parks: Vec::new(),
            channels: vec!["phone".to_owned()],
            covers: None,
        };
        self.engine
            .command(&Actor::engine(), Command::Announce(raised))
            .unwrap();
    }

    #[track_caller]
    fn pass_until(&self, what: &str, holds: impl Fn() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !holds() {
            assert!(Instant::now() < deadline, "gave up waiting until {what}");
            self.notifier.pass().unwrap();
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    #[track_caller]
    fn pass_until_all_is_sent(&self) {
        self.pass_until(
            "the outbox is empty and the channel's alert is over",
            || {
                let waiting = self.engine.look(|state| state.outbox().count()).unwrap();
                waiting == 0 && self.channel_alert().is_none()
            },
        );
    }

    fn channel_alert(&self) -> Option<String> {
        let open = open_conditions(&self.engine).unwrap();
        let alert = open.into_iter().find(|open| open.key == "channel:phone")?;
        Some(alert.reason.message)
    }

    /// The messages that were taken and begin like this.
    fn taken(&self, start: &str) -> Vec<String> {
        let mut taken = self.taken.lock().unwrap().clone();
        taken.retain(|text| text.starts_with(start));
        taken
    }

    /// Why each message was given up, as the log has it.
    fn given_up(&self) -> Vec<String> {
        let mut causes = Vec::new();
        let scanned = self.engine.log().scan(0, |event| {
            if let Change::Delivered {
                reason: Some(reason),
                ..
            } = event.change
            {
                causes.push(reason.message);
            }
            ControlFlow::Continue(())
        });
        scanned.unwrap();
        causes
    }
}

/// A channel that fails like this on each message that begins with "bad".
fn refusing(failure: Failure) -> Board {
    Board::new(move |text| {
        if text.starts_with("bad") {
            Err(failure.clone())
        } else {
            Ok(())
        }
    })
}

#[test]
fn messages_that_the_channel_refuses_are_told_as_failures_and_hold_up_no_other() {
    let board = refusing(Failure::lasting("it answered 413"));
    board.raise("a", "bad one");
    board.raise("b", "bad two");
    board.raise("a", "good one");
    board.raise("c", "good two");
    board.pass_until_all_is_sent();

    assert_eq!(board.taken("good"), ["good one", "good two"]);
    let refusal = "the channel `phone` refuses this message: it answered 413";
    assert_eq!(board.given_up(), [refusal; 2]);
    let notices = board.taken("the message of event");
    assert_eq!(notices.len(), 2, "{notices:?}");
    for (notice, key) in notices.iter().zip(["`a`", "`b`"]) {
        assert!(notice.contains(key) && notice.contains(refusal), "{notice}");
    }
}

#[test]
fn a_message_on_which_a_command_always_fails_holds_up_no_other() {
    let board = refusing(Failure::passing("its command ended with exit status: 1"));
    board.raise("a", "bad");
    board.raise("b", "good");
    board.pass_until_all_is_sent();

    assert_eq!(board.taken("good"), ["good"]);
    assert_eq!(board.given_up().len(), 1);
}

#[test]
fn a_channel_that_refuses_everything_for_a_while_loses_nothing() {
    // It comes back on the turn of a probe, and on that of the oldest message.
    for refusals in [1, 2] {
        let tries = AtomicUsize::new(0);
        let board = Board::new(move |_| {
            if tries.fetch_add(1, Ordering::Relaxed) < refusals {
                Err(Failure::lasting("it answered 401"))
            } else {
                Ok(())
            }
        });
        board.raise("a", "news one");
        board.raise("a", "news two");
        board.raise("b", "news three");
        board.pass_until_all_is_sent();

        assert_eq!(board.taken("news"), ["news one", "news two", "news three"]);
        assert_eq!(board.given_up(), [""; 0]);
    }
}

#[test]
fn a_panic_while_sending_is_a_failed_delivery() {
    let is_mended = Arc::new(AtomicBool::new(false));
    let mended = is_mended.clone();
    let board = Board::new(move |_| {
        assert!(mended.load(Ordering::Relaxed), "an index is out of range");
        Ok(())
    });
    board.raise("a", "news");
    board.notifier.pass().unwrap();
    assert_eq!(
        board.channel_alert().unwrap(),
        "the channel `phone` takes no messages: sending panicked: an index is out of range"
    );

    is_mended.store(true, Ordering::Relaxed);
    board.pass_until_all_is_sent();
    assert_eq!(board.taken("news"), ["news"]);
}
