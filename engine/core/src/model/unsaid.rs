use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Outcome, Reason, Severity, Time};

/// What the JSON of stored types leaves out: nothing, empty, false, and a priority of 0. A count of 0 is said.
pub(crate) trait Unsaid {
    fn is_unsaid(&self) -> bool;
}

macro_rules! unsaid {
    ($($type:ty $(where $($generic:ident)+)? => $test:expr,)*) => {$(
        impl$(<$($generic),+>)? Unsaid for $type {
            fn is_unsaid(&self) -> bool {
                let test: fn(&Self) -> bool = $test;
                test(self)
            }
        }
    )*};
}

unsaid! {
    Option<T> where T => Option::is_none,
    Vec<T> where T => Vec::is_empty,
    BTreeMap<K, V> where K V => BTreeMap::is_empty,
    String => String::is_empty,
    bool => |set| !set,
    i32 => |priority| *priority == 0,
    Arc<T> where T => |_| false,
    Box<T> where T => |_| false,
    u32 => |_| false,
    u64 => |_| false,
    Outcome => |_| false,
    Reason => |_| false,
    Severity => |_| false,
    Time => |_| false,
}
