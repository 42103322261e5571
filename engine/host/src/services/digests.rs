//! Sends the digest to each channel that has a time for it.
//!
//! A digest that could not be sent on time is tried for half a day. Each covers the time since the
//! one before it was due.

use std::sync::Arc;
use std::time::Duration;

use relevo_core::internal::{Command, Now, Request, Source};
use relevo_core::{Actor, Change, Result, Span, Time};
use relevo_definitions::flows::{Cron, machine_zone};
use relevo_definitions::settings::Channel;
use relevo_projections::digest::Digest;

use crate::board::OpenBoard;
use crate::notify::{Message, Notifier, Outcome, Suspicion};
use crate::supervisor::Service;

const WORTH_SENDING_LATE: Span = Span::from_secs(12 * 3600);
const LONGEST_PERIOD: Span = Span::from_secs(32 * 86_400);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// The service that sends digests.
pub struct DigestSender {
    pub board: Arc<OpenBoard>,
    pub notifier: Arc<Notifier>,
}

impl Service for DigestSender {
    fn name(&self) -> &'static str {
        "digest-sender"
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        let settings = self.board.settings();
        for (name, channel) in &settings.channels {
            if let Some(schedule) = channel.digest_schedule()?
                && let Some(planned) =
                    last_firing(&schedule, now.wall - WORTH_SENDING_LATE, now.wall)
            {
                self.send_once(name, channel, &schedule, planned)?;
            }
        }
        Ok(LONGEST_PAUSE.min(settings.round.into()))
    }
}

impl DigestSender {
    fn send_once(
        &self,
        name: &str,
        channel: &Channel,
        schedule: &Cron,
        planned: Time,
    ) -> Result<()> {
        let engine = &self.board.engine;
        let id = format!("digest {name} {planned}");
        let request_id = id.clone();
        if engine
            .look(move |state| state.earlier_answer(&Actor::engine(), &request_id))?
            .is_some()
        {
            return Ok(());
        }
        let earliest = planned - LONGEST_PERIOD;
        let since =
            last_firing(schedule, earliest, planned - Span::from_millis(1)).unwrap_or(earliest);
        let workspace = &self.board.workspace;
        let title = format!("Relevo digest of {}", workspace.name());
        let message = Message {
            time: planned,
            ..Message::new(
                workspace,
                "digest",
                &title,
                &Digest::of(engine, since)?.to_string(),
            )
        };

        // A channel that does not take it gets an alert of its own, and the next pass tries again.
        if let Outcome::Delivered =
            self.notifier
                .try_once(name, channel, &message, Suspicion::None)?
        {
            let sent = Change::DigestSent {
                channel: name.to_owned(),
                planned,
            };
            engine.submit(Request {
                actor: Actor::engine(),
                id: Some(id),
                command: Command::Announce(sent),
            })?;
        }
        Ok(())
    }
}

fn last_firing(schedule: &Cron, after: Time, until: Time) -> Option<Time> {
    schedule
        .after(after, machine_zone())
        .take_while(|firing| *firing <= until)
        .last()
}
