//! Sends messages at each channel's pace, and keeps the alert about each channel up to date.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use relevo_core::internal::{Command, Delivery, Source, State, contain_panic};
use relevo_core::{
    Actor, Change, Code, Engine, Executor, Reason, Result, Seq, Severity, Span, Time,
};
use relevo_definitions::settings::{Channel, Settings};
use relevo_definitions::workspace::Workspace;

use super::failure::Failure;
use super::message::{Message, Offer};
use super::offers::Ask;
use super::order::{Order, Queued, Suspicion};
use super::pace::{Pace, Trouble};
use super::transport::send;
use crate::locking::lock;

/// With a channel's name, this is the key of the alert about it.
const KEY_PREFIX: &str = "channel:";
/// A wait that is this short is sat out, rather than left to the next pass.
const SHORT_WAIT: Duration = Duration::from_secs(5);
/// A channel may be missing from the settings only for the length of an edit, so its messages wait.
const KEPT_WITHOUT_CHANNEL: Span = Span::from_secs(24 * 3600);

/// Makes one try at handing a message to a channel.
pub type Transport = dyn Fn(&Workspace, &Channel, &Message) -> Result<(), Failure> + Send + Sync;

/// What came of one try.
pub enum Outcome {
    /// The channel took the message.
    Delivered,
    /// Try again after this long.
    Later(Duration),
    /// The channel seems to take no messages, and has an alert that says so.
    Down(Reason),
    /// The channel takes other messages, but not this one.
    Refused(Reason),
}

/// A host's one way to its channels, so that alerts and `notify` cards share each rate limit.
pub struct Notifier {
    engine: Engine,
    workspace: Arc<Workspace>,
    transport: Box<Transport>,
    /// By channel. A pass holds this throughout, because two at once would send a message twice.
    orders: Mutex<HashMap<String, Order>>,
    /// By channel. Each is held while a message is on its way to that channel.
    paces: Mutex<HashMap<String, Arc<Mutex<Pace>>>>,
}

/// The names of the channels that are told of alerts.
pub fn alert_channels(settings: &Settings) -> Vec<String> {
    settings
        .channels
        .iter()
        .filter(|(_, channel)| channel.alerts)
        .map(|(name, _)| name.clone())
        .collect()
}

impl Notifier {
    /// A notifier that sends to the real services.
    pub fn new(engine: Engine, workspace: Arc<Workspace>) -> Self {
        Self::with_transport(engine, workspace, Box::new(send))
    }

    /// A notifier that hands its messages to `transport`, which lets a test stand in for a service.
    pub fn with_transport(
        engine: Engine,
        workspace: Arc<Workspace>,
        transport: Box<Transport>,
    ) -> Self {
        Self {
            engine,
            workspace,
            transport,
            orders: Mutex::default(),
            paces: Mutex::default(),
        }
    }

    /// Sends what it can of the outbox. Each channel has a thread, so a slow one delays no other.
    pub fn pass(&self) -> Result<()> {
        let mut orders = lock(&self.orders);
        let mut queues = self.engine.look(queues)?;
        for name in queues.keys() {
            orders.entry(name.clone()).or_default();
        }
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            for (name, order) in orders.iter_mut() {
                if let Some(queue) = queues.remove(name) {
                    let drain = move || contain_panic(|| self.drain(name, queue, order));
                    threads.push((name, scope.spawn(drain)));
                }
            }
            let mut result = Ok(());
            for (name, thread) in threads {
                let drained = match thread.join().expect("its panics are contained") {
                    Ok(drained) => drained,
                    Err(panic) => self.mark_down(name, &Failure::of_panic(panic)).map(drop),
                };
                result = result.and(drained);
            }
            result
        })
    }

    /// Sends a message, if the channel's pace allows that now.
    pub fn try_once(
        &self,
        name: &str,
        channel: &Channel,
        message: &Message,
        suspicion: Suspicion,
    ) -> Result<Outcome> {
        let pace = self.pace_of(name, channel);
        let mut pace = lock(&pace);
        // An edit may be the cure, so it is tried at once.
        if pace.channel != *channel {
            *pace = Pace::new(channel);
        }
        let wait = pace.wait();
        if !wait.is_zero() {
            return Ok(Outcome::Later(wait));
        }
        let sent = contain_panic(|| (self.transport)(&self.workspace, channel, message))
            .unwrap_or_else(|panic| Err(Failure::of_panic(panic)));
        let Err(failure) = sent else {
            pace.note_working();
            return Ok(Outcome::Delivered);
        };
        if pace.note_failure(&failure) == Trouble::Hiccup {
            return Ok(Outcome::Later(pace.wait()));
        }
        // A service that asks for time has nothing against the message.
        if suspicion == Suspicion::Suspect && failure.retry_after.is_none() {
            pace.note_working();
            let cause = failure.cause;
            let refusal = format!("the channel `{name}` refuses this message: {cause}");
            return Ok(Outcome::Refused(Reason::new(Code::ChannelFailing, refusal)));
        }
        self.mark_down(name, &failure).map(Outcome::Down)
    }

    /// Whether the last try on every channel went well.
    pub fn is_sound(&self) -> bool {
        let settings = self.workspace.settings.current();
        for (name, pace) in lock(&self.paces).iter() {
            // One that is sending right now is not waited for.
            if settings.channels.contains_key(name)
                && let Ok(pace) = pace.try_lock()
                && pace.is_backing_off()
            {
                return false;
            }
        }
        true
    }

    fn pace_of(&self, name: &str, channel: &Channel) -> Arc<Mutex<Pace>> {
        lock(&self.paces)
            .entry(name.to_owned())
            .or_insert_with(|| Arc::new(Mutex::new(Pace::new(channel))))
            .clone()
    }

    /// Sends one channel's messages, until none is left or the channel must be left alone.
    fn drain(&self, name: &str, mut queue: Vec<Queued>, order: &mut Order) -> Result<()> {
        let settings = self.workspace.settings.current();
        let Some(channel) = settings.channels.get(name) else {
            *order = Order::OldestFirst;
            self.give_up_old_messages(name, &queue)?;
            return self.clear_alert(name);
        };
        let own_key = key_of(name);
        while !queue.is_empty() {
            let index = order.next(&queue, &own_key);
            let queued = &queue[index];
            let delivery = queued.delivery.clone();
            match self.send_alert(name, channel, queued.event, delivery, order.suspicion())? {
                Outcome::Delivered => self.settle(name, queued, None)?,
                Outcome::Refused(reason) => self.give_up_refused(name, queued, reason)?,
                Outcome::Later(wait) if wait <= SHORT_WAIT => {
                    std::thread::sleep(wait);
                    continue;
                }
                Outcome::Later(_) => return Ok(()),
                Outcome::Down(_) => {
                    order.note_down();
                    return Ok(());
                }
            }
            order.note_settled(index);
            queue.remove(index);
        }
        if !self.has_messages_for(name)? {
            self.clear_alert(name)?;
        }
        Ok(())
    }

    fn send_alert(
        &self,
        name: &str,
        channel: &Channel,
        event: Seq,
        delivery: Delivery,
        suspicion: Suspicion,
    ) -> Result<Outcome> {
        let mut offer = Offer::default();
        if channel.takes_replies() && delivery.kind != "alert_cleared" {
            offer = Ask::offer_for_alert(&self.engine, &delivery.key)?;
        }
        // There, each question and each review gets a message of its own, with its actions.
        let is_asked_apart = channel.takes_replies()
            && matches!(delivery.reason.code, Code::Question | Code::Review);
        if is_asked_apart && delivery.kind != "alert_reminded" {
            return Ok(Outcome::Delivered);
        }
        let message = Message {
            offer,
            ..Message::about_condition(&self.workspace, Some(event), delivery)
        };
        self.try_once(name, channel, &message, suspicion)
    }

    fn has_messages_for(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        self.engine
            .look(move |state| state.outbox().any(|(_, to, _)| to == name))
    }

    /// Takes a message out of the outbox: as delivered or, with a reason, as given up.
    fn settle(&self, name: &str, queued: &Queued, reason: Option<Reason>) -> Result<()> {
        self.announce(Change::Delivered {
            event: queued.event,
            channel: name.to_owned(),
            reason,
        })
    }

    /// For a channel that is not in the settings.
    fn give_up_old_messages(&self, name: &str, queue: &[Queued]) -> Result<()> {
        for queued in queue {
            if Time::now().since(queued.delivery.time) < KEPT_WITHOUT_CHANNEL {
                break;
            }
            let cause = "the channel is no longer in the settings";
            self.settle(name, queued, Some(Reason::new(Code::ChannelMissing, cause)))?;
        }
        Ok(())
    }

    /// Tells people that a message will not arrive, and lets those behind it go on.
    fn give_up_refused(&self, name: &str, queued: &Queued, refusal: Reason) -> Result<()> {
        let key = &queued.delivery.key;
        // Telling of a refused message about a channel could go on for ever.
        if !key.starts_with(KEY_PREFIX) {
            let message = format!(
                "the message of event {} about the alert `{key}` was given up, because {}",
                queued.event, refusal.message
            );
            let hint = "`relevo alerts` lists what is open, and `relevo events` shows what it said";
            // First, so that a crash in between repeats the message rather than hides its loss.
            self.raise_alert(
                name,
                Reason::new(Code::ChannelFailing, message).with_hint(hint),
            )?;
        }
        self.settle(name, queued, Some(refusal))
    }

    /// Raises the channel's alert unless it is open, and returns why the channel is down.
    fn mark_down(&self, name: &str, failure: &Failure) -> Result<Reason> {
        let message = format!("the channel `{name}` takes no messages: {}", failure.cause);
        let reason = Reason::new(Code::ChannelFailing, message)
            .with_hint("they are kept and tried again; `relevo doctor --send` tests the channel");
        let key = key_of(name);
        let is_open = self
            .engine
            .look(move |state| state.conditions().any(|open| open.key == key))?;
        if !is_open {
            self.raise_alert(name, reason.clone())?;
        }
        Ok(reason)
    }

    fn raise_alert(&self, name: &str, reason: Reason) -> Result<()> {
        let mut channels = alert_channels(&self.workspace.settings.current());
        // Even a channel that is told of no other alerts gets this one, as its probe.
        if !channels.iter().any(|channel| channel == name) {
            channels.push(name.to_owned());
        }
        self.announce(Change::AlertRaised {
            key: key_of(name),
            reason,
            severity: Severity::Broken,
            parks: vec![Executor::Notify(name.to_owned())],
            channels,
            covers: None,
        })
    }

    /// It changes nothing unless the channel's alert is open.
    fn clear_alert(&self, name: &str) -> Result<()> {
        self.announce(Change::AlertCleared {
            key: key_of(name),
            channels: alert_channels(&self.workspace.settings.current()),
        })
    }

    fn announce(&self, change: Change) -> Result<()> {
        self.engine
            .command(&Actor::engine(), Command::Announce(change))?;
        Ok(())
    }
}

fn key_of(channel: &str) -> String {
    format!("{KEY_PREFIX}{channel}")
}

/// The outbox by channel, oldest first. A channel with an open alert is there even if nothing waits
/// for it, so that its alert gets cleared.
fn queues(state: &State) -> BTreeMap<String, Vec<Queued>> {
    let mut queues = BTreeMap::<String, Vec<Queued>>::new();
    for (event, channel, delivery) in state.outbox() {
        let queue = queues.entry(channel.to_owned()).or_default();
        queue.push(Queued {
            event,
            delivery: delivery.clone(),
        });
    }
    for condition in state.conditions() {
        if let Some(channel) = condition.key.strip_prefix(KEY_PREFIX) {
            queues.entry(channel.to_owned()).or_default();
        }
    }
    queues
}
