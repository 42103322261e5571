//! When a channel may next be used: its service's rate limit, and a growing delay after failures.

use std::time::{Duration, Instant};

use relevo_definitions::settings::{Channel, ChannelKind};

use super::transport::Failure;

const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// Fewer failures in a row than this are a hiccup, not an outage.
const OUTAGE_AFTER: u32 = 3;

pub struct Pace {
    pub channel: Channel,
    /// When the rate limit would be fully restored.
    rested: Instant,
    retry_at: Instant,
    failures: u32,
}

impl Pace {
    pub fn new(channel: &Channel) -> Self {
        Self {
            channel: channel.clone(),
            rested: Instant::now(),
            retry_at: Instant::now(),
            failures: 0,
        }
    }

    /// How many messages may go at once, and how long each takes to earn back.
    fn limit(&self) -> (u32, Duration) {
        let is_group = self.channel.chat_id.as_ref().is_some_and(|id| {
            id.to_string()
                .trim_start_matches('"')
                .starts_with(['-', '@'])
        });
        match self.channel.kind {
            ChannelKind::Ntfy => (60, Duration::from_secs(5)),
            ChannelKind::Telegram if is_group => (1, Duration::from_secs(3)),
            ChannelKind::Slack | ChannelKind::Telegram => (1, Duration::from_secs(1)),
            ChannelKind::Webhook | ChannelKind::Command => (1, Duration::ZERO),
        }
    }

    pub fn wait(&self) -> Duration {
        let ((burst, each), now) = (self.limit(), Instant::now());
        self.rested
            .saturating_duration_since(now + each * (burst - 1))
            .max(self.retry_at.saturating_duration_since(now))
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    /// Returns whether the channel now counts as down.
    pub fn note(&mut self, result: &Result<(), Failure>) -> bool {
        self.rested = self.rested.max(Instant::now()) + self.limit().1;
        let Err(failure) = result else {
            (self.retry_at, self.failures) = (Instant::now(), 0);
            return false;
        };
        let backoff = Duration::from_secs(1 << self.failures.min(16)).min(LONGEST_BACKOFF);
        let asked = failure
            .retry_after
            .unwrap_or_default()
            .min(LONGEST_RETRY_AFTER);
        (self.retry_at, self.failures) = (Instant::now() + backoff.max(asked), self.failures + 1);
        failure.lasting || self.failures >= OUTAGE_AFTER || asked > LONGEST_BACKOFF
    }
}
