//! Making and hashing the secrets of tokens and tickets.

use uuid::Uuid;

/// 244 random bits, in hexadecimal.
pub(super) fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// Secrets are looked up by this, so that a guess which is nearly right takes no longer.
pub(super) fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_string()
}
