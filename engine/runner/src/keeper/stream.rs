//! The two streams of a process.

use std::ops::{Index, IndexMut};

use crate::redact::Redactor;

/// Where a process wrote. If it has one pipe for both, everything counts as stdout.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];
}

/// A value for each stream.
#[derive(Default)]
pub struct PerStream<T>([T; 2]);

impl PerStream<Redactor> {
    /// Each stream needs its own, so that a write to the other cannot split a secret.
    pub fn masking(values: &[String]) -> Self {
        Self([Redactor::new(values), Redactor::new(values)])
    }
}

impl<T> Index<Stream> for PerStream<T> {
    type Output = T;

    fn index(&self, stream: Stream) -> &T {
        &self.0[stream as usize]
    }
}

impl<T> IndexMut<Stream> for PerStream<T> {
    fn index_mut(&mut self, stream: Stream) -> &mut T {
        &mut self.0[stream as usize]
    }
}
