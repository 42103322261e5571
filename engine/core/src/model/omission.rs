//! Which values the JSON of a stored type leaves out.
//!
//! `stored_struct!` and `stored_enum!` ask this of every field, so a field of a new type needs an
//! implementation here.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::card::Outcome;
use super::condition::Severity;
use super::reason::Reason;
use super::time::Time;

/// A type with values that say nothing, such as `None`, an empty list or `false`.
pub(crate) trait Unsaid {
    /// Whether JSON leaves this value out.
    fn is_unsaid(&self) -> bool {
        false
    }
}

impl<T> Unsaid for Option<T> {
    fn is_unsaid(&self) -> bool {
        self.is_none()
    }
}

impl<T> Unsaid for Vec<T> {
    fn is_unsaid(&self) -> bool {
        self.is_empty()
    }
}

impl<K, V> Unsaid for BTreeMap<K, V> {
    fn is_unsaid(&self) -> bool {
        self.is_empty()
    }
}

impl Unsaid for String {
    fn is_unsaid(&self) -> bool {
        self.is_empty()
    }
}

impl Unsaid for bool {
    fn is_unsaid(&self) -> bool {
        !self
    }
}

/// The only signed number is a priority, whose default is 0.
impl Unsaid for i32 {
    fn is_unsaid(&self) -> bool {
        *self == 0
    }
}

// These are always written. A count of 0, for example, is a fact.
impl Unsaid for u32 {}
impl Unsaid for u64 {}
impl<T> Unsaid for Arc<T> {}
impl<T> Unsaid for Box<T> {}
impl Unsaid for Outcome {}
impl Unsaid for Reason {}
impl Unsaid for Severity {}
impl Unsaid for Time {}
impl Unsaid for super::json::Json {}
