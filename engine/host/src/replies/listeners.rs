//! Keeps a thread for each channel that takes replies.
//!
//! A poll waits for most of a minute, so it cannot be a service's pass. The service only starts the
//! threads, and reports their trouble as its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use relevo_core::internal::{Now, contain_panic};
use relevo_core::{Error, Result};
use relevo_definitions::settings::{Channel, ChannelKind};

use super::ntfy::Ntfy;
use super::telegram::Telegram;
use crate::attempt::Attempts;
use crate::locking::lock;
use crate::notify::Failure;
use crate::supervisor::{EVERY_SECOND, Service};

/// A connection may drop now and then, so only this many failures in a row are trouble.
const FAILURES_THAT_COUNT: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Why a channel's replies cannot be read, while that lasts.
type Trouble = Mutex<Option<String>>;

/// The service that looks after the threads.
pub struct Listeners {
    attempts: Arc<Attempts>,
    /// By the channel's name. A thread ends once its entry is gone.
    listening: BTreeMap<String, (Channel, Arc<Trouble>)>,
}

impl Listeners {
    pub fn new(attempts: Arc<Attempts>) -> Self {
        Self {
            attempts,
            listening: BTreeMap::new(),
        }
    }
}

impl Service for Listeners {
    fn name(&self) -> &'static str {
        "reply-listener"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let settings = self.attempts.board.settings();
        self.listening
            .retain(|name, (channel, _)| settings.channels.get(name) == Some(channel));
        for (name, channel) in settings
            .channels
            .iter()
            .filter(|(_, channel)| channel.takes_replies())
        {
            if !self.listening.contains_key(name) {
                let trouble = Arc::default();
                let (attempts, own_name, own_channel, own_trouble) = (
                    self.attempts.clone(),
                    name.clone(),
                    channel.clone(),
                    Arc::downgrade(&trouble),
                );
                let listen = move || listen(&attempts, &own_name, &own_channel, &own_trouble);
                thread::Builder::new()
                    .name(format!("replies {name}"))
                    .spawn(listen)
                    .map_err(|error| {
                        Error::unavailable(format!("cannot start a thread: {error}"))
                    })?;
                self.listening
                    .insert(name.clone(), (channel.clone(), trouble));
            }
        }
        for (name, (_, trouble)) in &self.listening {
            if let Some(cause) = &*lock(trouble) {
                return Err(Error::unavailable(format!(
                    "the replies of the channel `{name}` cannot be read: {cause}"
                )));
            }
        }
        Ok(EVERY_SECOND)
    }
}

fn listen(attempts: &Attempts, name: &str, channel: &Channel, trouble: &Weak<Trouble>) {
    // After an edit of the channel, whoever was taken off its list must no longer count.
    let is_wanted = || trouble.strong_count() > 0 && !attempts.board.is_closing();
    let mut telegram = Telegram::default();
    let mut failures = 0;
    while is_wanted() {
        let poll = || match channel.kind {
            ChannelKind::Telegram => telegram.poll(attempts, channel, &is_wanted),
            _ => Ntfy {
                attempts,
                name,
                channel,
            }
            .poll(&is_wanted),
        };
        let failure = contain_panic(poll)
            .unwrap_or_else(|panic| Err(Failure::lasting(panic)))
            .err();
        failures = if failure.is_some() { failures + 1 } else { 0 };
        if let Some(trouble) = trouble.upgrade() {
            *lock(&trouble) = failure
                .as_ref()
                .filter(|_| failures >= FAILURES_THAT_COUNT)
                .map(|failure| failure.cause.clone());
        }
        let backoff = Duration::from_millis(250 << failures.min(10)).min(LONGEST_PAUSE);
        thread::sleep(
            backoff.max(
                failure
                    .and_then(|failure| failure.retry_after)
                    .unwrap_or_default(),
            ),
        );
    }
}
