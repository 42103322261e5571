//! Notifications.
//!
//! An alert's event names the channels to be told, which puts a message in the state's outbox until a `delivered` event
//! takes it out; so delivery is retried across restarts. A channel that is down gets a condition, whose own message
//! serves as the probe: when that gets through, the condition clears.

mod message;
mod pace;
mod transport;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use message::Message;
use relevo_core::internal::{Command, Delivery, Executor, Severity, Source};
use relevo_core::{Actor, Change, Code, Engine, Reason, Result, Seq, Span, Time};
use relevo_definitions::settings::{Channel, Settings};
use relevo_definitions::workspace::Workspace;
pub use transport::{Failure, parse_url, ping, send};

use self::pace::Pace;

const KEY_PREFIX: &str = "channel:";
/// A wait for the rate limit that is this short is sat out, rather than left to the next pass.
const SHORT_WAIT: Duration = Duration::from_secs(5);

/// A channel may be missing from the settings only for the length of an edit.
const KEPT_WITHOUT_CHANNEL: Span = Span::from_secs(24 * 3600);

pub enum Outcome {
    Delivered,
    /// Try again after this long.
    Later(Duration),
    Down(Reason),
    /// The channel takes other messages, but not this one.
    Refused(Reason),
}

pub struct Notifier {
    engine: Engine,
    workspace: Arc<Workspace>,
    /// Two passes at once would send a message twice.
    passing: Mutex<()>,
    paces: Mutex<HashMap<String, Arc<Mutex<Pace>>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn alert_channels(settings: &Settings) -> Vec<String> {
    settings
        .channels
        .iter()
        .filter(|(_, channel)| channel.alerts)
        .map(|(name, _)| name.clone())
        .collect()
}

impl Notifier {
    pub fn new(engine: Engine, workspace: Arc<Workspace>) -> Self {
        Self {
            engine,
            workspace,
            passing: Mutex::default(),
            paces: Mutex::default(),
        }
    }

    /// Sends what it can of the outbox, each channel in order and on its own thread.
    pub fn pass(&self) -> Result<()> {
        let _passing = lock(&self.passing);
        let (mut queues, down) = self.engine.look(|state| {
            let mut queues = BTreeMap::<String, Vec<_>>::new();
            state.outbox().for_each(|(seq, channel, delivery)| {
                queues
                    .entry(channel.to_owned())
                    .or_default()
                    .push((seq, delivery.clone()))
            });
            (
                queues,
                state
                    .conditions()
                    .filter_map(|open| Some(open.key.strip_prefix(KEY_PREFIX)?.to_owned()))
                    .collect::<Vec<_>>(),
            )
        })?;
        down.iter()
            .for_each(|name| _ = queues.entry(name.clone()).or_default());
        std::thread::scope(|scope| {
            let threads: Vec<_> = queues
                .into_iter()
                .map(|(name, queue)| scope.spawn(move || self.drain(&name, queue)))
                .collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap_or(Ok(())))
        })
    }

    fn drain(&self, name: &str, queue: Vec<(Seq, Delivery)>) -> Result<()> {
        let settings = self.workspace.settings.current();
        let gone = (!settings.channels.contains_key(name)).then(|| {
            Reason::new(
                Code::ChannelMissing,
                "the channel is no longer in the settings",
            )
        });
        for (event, delivery) in queue {
            if gone.is_some() && Time::now().since(delivery.time) < KEPT_WITHOUT_CHANNEL {
                break;
            }
            let message = Message::about_condition(&self.workspace, Some(event), delivery);
            while let Some(channel) = settings.channels.get(name) {
                match self.try_once(name, channel, &message, false)? {
                    Outcome::Delivered => break,
                    Outcome::Later(wait) if wait <= SHORT_WAIT => std::thread::sleep(wait),
                    _ => return Ok(()),
                }
            }
            self.announce(Change::Delivered {
                event,
                channel: name.to_owned(),
                reason: gone.clone(),
            })?;
        }
        let (key, channel) = (format!("{KEY_PREFIX}{name}"), name.to_owned());
        if gone.is_some()
            || self
                .engine
                .look(move |state| state.outbox().all(|(_, to, _)| to != channel))?
        {
            self.announce(Change::AlertCleared {
                key,
                channels: alert_channels(&settings),
            })?;
        }
        Ok(())
    }

    /// Sends a message if the channel's pace allows it now. A `suspect` one has seemed to take the channel down before.
    pub fn try_once(
        &self,
        name: &str,
        channel: &Channel,
        message: &Message,
        suspect: bool,
    ) -> Result<Outcome> {
        let pace = lock(&self.paces)
            .entry(name.to_owned())
            .or_insert_with(|| Arc::new(Mutex::new(Pace::new(channel))))
            .clone();
        let mut pace = lock(&pace);
        // An edit may be the cure, so it is tried at once.
        if pace.channel != *channel {
            *pace = Pace::new(channel);
        }
        if !pace.wait().is_zero() {
            return Ok(Outcome::Later(pace.wait()));
        }
        let result = send(&self.workspace, channel, message);
        match (pace.note(&result), result) {
            (_, Ok(())) => Ok(Outcome::Delivered),
            (false, Err(_)) => Ok(Outcome::Later(pace.wait())),
            (true, Err(failure)) if suspect && failure.retry_after.is_none() => {
                pace.note(&Ok(()));
                Ok(Outcome::Refused(Reason::new(
                    Code::ChannelFailing,
                    format!(
                        "the channel `{name}` refuses this message: {}",
                        failure.cause
                    ),
                )))
            }
            (true, Err(failure)) => self.mark_down(name, &failure).map(Outcome::Down),
        }
    }

    fn mark_down(&self, name: &str, failure: &Failure) -> Result<Reason> {
        let reason = Reason::new(
            Code::ChannelFailing,
            format!("the channel `{name}` takes no messages: {}", failure.cause),
        )
        .with_hint("they are kept and tried again; `relevo doctor --send` tests the channel");
        let key = format!("{KEY_PREFIX}{name}");
        let wanted = key.clone();
        if !self
            .engine
            .look(move |state| state.conditions().any(|open| open.key == wanted))?
        {
            let mut channels = alert_channels(&self.workspace.settings.current());
            channels.extend(Some(name.to_owned()).filter(|name| !channels.contains(name)));
            let parks = vec![Executor::Notify(name.to_owned())];
            self.announce(Change::AlertRaised {
                key,
                reason: reason.clone(),
                severity: Severity::Broken,
                parks,
                channels,
                covers: None,
            })?;
        }
        Ok(reason)
    }

    /// Whether the last try on every channel went well. One that is sending right now is not waited for.
    pub fn is_sound(&self) -> bool {
        let settings = self.workspace.settings.current();
        let paces = lock(&self.paces);
        let mut in_use = paces
            .iter()
            .filter(|(name, _)| settings.channels.contains_key(*name));
        !in_use.any(|(_, pace)| {
            pace.try_lock()
                .is_ok_and(|pace| pace.is_failing() && !pace.wait().is_zero())
        })
    }

    fn announce(&self, change: Change) -> Result<()> {
        self.engine
            .command(&Actor::engine(), Command::Announce(change))
            .map(drop)
    }
}
