//! When a channel may next be used: its service's rate limit, and a growing delay after failures.

use std::time::{Duration, Instant};

use relevo_definitions::settings::{Channel, ChannelKind};

use super::failure::Failure;

const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// Fewer failures in a row than this are no outage yet.
const OUTAGE_AFTER: u32 = 3;

/// How one channel has been used lately.
pub(super) struct Pace {
    /// Its settings when this began.
    pub channel: Channel,
    limit: RateLimit,
    /// When the rate limit will be fully restored.
    restored_at: Instant,
    retry_at: Instant,
    /// How many tries in a row have failed.
    failures: u32,
}

/// What a service's documentation allows.
struct RateLimit {
    /// How many messages may go at once.
    burst: u32,
    /// How long each takes to earn back.
    period: Duration,
}

/// What a failure says about its channel.
#[derive(PartialEq)]
pub(super) enum Trouble {
    /// The next try may well succeed.
    Hiccup,
    Outage,
}

impl Pace {
    /// A channel that may be used at once.
    pub fn new(channel: &Channel) -> Self {
        Self {
            channel: channel.clone(),
            limit: RateLimit::of(channel),
            restored_at: Instant::now(),
            retry_at: Instant::now(),
            failures: 0,
        }
    }

    /// How long it is until the next try is allowed.
    pub fn wait(&self) -> Duration {
        let now = Instant::now();
        let credit = self.limit.period * (self.limit.burst - 1);
        let for_the_limit = self.restored_at.saturating_duration_since(now + credit);
        let after_a_failure = self.retry_at.saturating_duration_since(now);
        for_the_limit.max(after_a_failure)
    }

    /// Whether the last try failed, and the next is not due yet.
    pub fn is_backing_off(&self) -> bool {
        self.failures > 0 && !self.wait().is_zero()
    }

    /// Notes that the channel works, whether it took the message or refused only that one.
    pub fn note_working(&mut self) {
        self.count_try();
        self.retry_at = Instant::now();
        self.failures = 0;
    }

    /// Notes a failed try, and puts off the next.
    pub fn note_failure(&mut self, failure: &Failure) -> Trouble {
        self.count_try();
        let backoff = Duration::from_secs(1 << self.failures.min(16)).min(LONGEST_BACKOFF);
        let asked = failure.retry_after.unwrap_or_default();
        self.retry_at = Instant::now() + backoff.max(asked.min(LONGEST_RETRY_AFTER));
        self.failures += 1;
        if failure.lasting || self.failures >= OUTAGE_AFTER || asked > LONGEST_BACKOFF {
            Trouble::Outage
        } else {
            Trouble::Hiccup
        }
    }

    fn count_try(&mut self) {
        self.restored_at = self.restored_at.max(Instant::now()) + self.limit.period;
    }
}

impl RateLimit {
    fn of(channel: &Channel) -> Self {
        let (burst, seconds) = match channel.kind {
            ChannelKind::Ntfy => (60, 5),
            ChannelKind::Telegram if is_telegram_group(channel) => (1, 3),
            ChannelKind::Slack | ChannelKind::Telegram => (1, 1),
            ChannelKind::Webhook | ChannelKind::Command => (1, 0),
        };
        Self {
            burst,
            period: Duration::from_secs(seconds),
        }
    }
}

/// A group has a negative number or an `@name`. The settings may give either as text.
fn is_telegram_group(channel: &Channel) -> bool {
    let Some(id) = &channel.chat_id else {
        return false;
    };
    id.to_string()
        .trim_start_matches('"')
        .starts_with(['-', '@'])
}
