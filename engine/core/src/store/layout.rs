//! The names of the entries in a store's folder.

/// The log.
pub const EVENTS: &str = "events.redb";
/// A log that is still being created.
pub const EVENTS_DRAFT: &str = "events.new";
/// The log's newest commits.
pub const JOURNAL: &str = "journal";
/// The note of where the log last ended.
pub const HEAD: &str = "head";
/// The key that signs attempts' tokens.
pub const SECRET: &str = "secret";
/// The snapshot and the indexes.
pub const CACHE: &str = "cache.redb";

/// The checkpoints and the names of files, with which the past is read.
pub const PAST_INDEX: &str = "past.redb";
/// The deadlines of the cards' leases, as of the last clean close.
pub const LEASES: &str = "leases";
/// The folders of the attempts.
pub const ATTEMPTS: &str = "attempts";
/// The recorded files.
pub const BLOBS: &str = "blobs";
/// The file whose lock admits one process to the store.
pub const LOCK: &str = "lock";
/// Says until when a server on a database may keep its attempts running.
pub const LEAD: &str = "lease";
/// Exists while the log may have an open twin in a database, so that the two never both take
/// events.
pub const MOVING: &str = "moving";
