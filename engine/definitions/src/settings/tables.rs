//! The small tables of the settings, each with its defaults.

use std::net::SocketAddr;
use std::num::NonZeroU32;

use relevo_core::Span;
use relevo_core::internal::Policy;
use schemars::JsonSchema;
use serde::Deserialize;

use super::one_or_many::{Names, one_or_many};
use super::secret_source::SecretSource;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// When alerts are raised and repeated.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    /// How long until a trouble that lasts is told again.
    pub remind: Span,
    /// How long a card may wait for a worker before that is a trouble.
    pub unclaimed_after: Span,
    /// The disk is low once it has fewer MiB free than this.
    pub low_disk_mib: u64,
    /// An attempt that deletes or empties this many files which it did not declare is a trouble.
    pub lost_files: usize,
}

impl Default for Alerts {
    fn default() -> Self {
        Self {
            remind: Span::from_secs(DAY),
            unclaimed_after: Span::from_secs(HOUR),
            low_disk_mib: 1024,
            lost_files: 10,
        }
    }
}

/// What all agents together may use.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// The most dollars in a day.
    pub usd_per_day: Option<f64>,
    /// The most attempts in a day.
    pub attempts_per_day: Option<u32>,
}

/// Commands that run for every card. One that fails makes the attempt fail.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// It runs before the work.
    pub before_attempt: Option<String>,
    /// It runs after the work, before the card is closed.
    pub before_close: Option<String>,
}

/// What a worktree needs besides the files that git tracks. Paths are from the top of the repository.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Worktrees {
    /// A command that makes a new worktree ready, such as `npm ci`.
    pub setup: Option<String>,
    /// The files and folders of your checkout that each worktree gets a copy of. They may be globs.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub copy: Vec<String>,
    /// Those that it gets a link to.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub link: Vec<String>,
}

/// Bounds on what one card may keep and make.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The MiB of an attempt's log. Past it, the head and the tail are kept.
    pub log_mib: u32,
    /// An input or output of more MiB than this keeps only its hash.
    pub file_mib: u32,
    /// The children of one agent's card.
    pub children: usize,
    /// How often one parent may be woken.
    pub wakes: u32,
    /// The levels of agents in one run.
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let policy = Policy::default();
        Self {
            log_mib: 64,
            file_mib: 16,
            children: policy.max_children,
            wakes: policy.max_wakes,
            depth: policy.max_depth,
        }
    }
}

/// What is kept of a folder, so that changes to it can be undone.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Record {
    /// Names, or paths from the workspace, that are left out besides build folders. They may be globs.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub ignore: Vec<String>,
    /// The MiB that are kept of one folder. The smallest files come first.
    pub max_mib: u32,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            ignore: Vec::new(),
            max_mib: 2048,
        }
    }
}

/// How much of a prompt the listing of skills may take.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SkillLimits {
    /// The characters of the whole listing.
    pub budget: usize,
    /// The characters of one entry.
    pub entry: usize,
}

impl Default for SkillLimits {
    fn default() -> Self {
        Self {
            budget: 8000,
            entry: 1536,
        }
    }
}

/// How much of a prompt the shared memory may take.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryLimits {
    /// In characters.
    pub budget: usize,
}

impl Default for MemoryLimits {
    fn default() -> Self {
        Self { budget: 12_000 }
    }
}

/// How a server is reached. It reads these only when it starts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// The address and port to listen on.
    pub listen: Option<SocketAddr>,
    /// The host names that it answers to.
    pub names: Vec<String>,
    /// The file with its certificate.
    pub tls_cert: Option<String>,
    /// The file with that certificate's key.
    pub tls_key: Option<String>,
    /// The file with the authority that a follower checks the leader's certificate against.
    pub tls_ca: Option<String>,
}

/// How long things are kept after a card has ended.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// For a card that is done.
    pub done: Span,
    /// For a card that failed or was cancelled.
    pub failed: Span,
    /// Until its note goes to the archive.
    pub notes: Span,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            done: Span::from_secs(30 * DAY),
            failed: Span::from_secs(180 * DAY),
            notes: Span::from_secs(30 * DAY),
        }
    }
}

/// Where the board is kept.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    /// Its folder, if not `.relevo`.
    pub dir: Option<String>,
    /// The PostgreSQL database that holds its log.
    pub url: Option<SecretSource>,
}

/// A limit on the cards of one queue or one label.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CardLimit {
    /// How many of them run at once.
    pub concurrency: Option<NonZeroU32>,
    /// How often they start, like `10/m` or `100/15m`. The starts are spread evenly.
    #[schemars(with = "Option<String>")]
    pub rate: Option<Rate>,
}

/// The time from one start to the next.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate(pub Span);

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let interval = || {
            let (count, period) = text.split_once('/')?;
            let count: NonZeroU32 = count.trim().parse().ok()?;
            let period: Span = period
                .parse()
                .or_else(|_| format!("1{}", period.trim()).parse())
                .ok()?;
            let count = u64::from(count.get());
            (count <= period.millis()).then(|| Span::from_millis(period.millis().div_ceil(count)))
        };
        interval().map(Self).ok_or_else(|| {
            format!("`{text}` is not a rate like 10/m or 100/15m, of at most 1000/s")
        })
    }
}
