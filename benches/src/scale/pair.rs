//! One of something for each of the two boards.

/// Whatever is done to a pair is done to the small board first.
pub struct Pair<T> {
    pub small: T,
    pub large: T,
}

impl<T> Pair<T> {
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Pair<U> {
        Pair {
            small: change(self.small),
            large: change(self.large),
        }
    }

    pub fn as_ref(&self) -> Pair<&T> {
        Pair {
            small: &self.small,
            large: &self.large,
        }
    }

    /// Measures the two in turn, so that a change in the machine's load affects both alike.
    pub fn measure<U>(&self, rounds: usize, measure: impl Fn(&T) -> U) -> Pair<Vec<U>> {
        let mut small = Vec::new();
        let mut large = Vec::new();
        for _ in 0..rounds {
            small.push(measure(&self.small));
            large.push(measure(&self.large));
        }
        Pair { small, large }
    }
}
