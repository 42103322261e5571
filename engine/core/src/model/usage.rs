//! What an agent used, and what that costs.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// Prices are for this many tokens.
const TOKENS_IN_A_PRICE: f64 = 1e6;

stored_struct! {
    /// What an agent's attempt used.
    pub struct Usage {
        /// Tokens read, cached ones included.
        1 input_tokens: Option<u64>,
        /// Tokens written, those of its thinking included.
        2 output_tokens: Option<u64>,
        /// Dollars; `None` means unknown, which is not zero.
        3 usd: Option<f64>,
        /// `reported` by the harness, `estimated` from prices, or `unknown`.
        4 cost: String,
        /// The model that answered, if the harness says.
        5 model: Option<String>,
        /// The part of `input_tokens` that was read from a cache.
        6 cached_tokens: Option<u64>,
        /// The part of `input_tokens` that was written to a cache.
        7 cache_write_tokens: Option<u64>,
        /// The part of `output_tokens` that was thinking, if the harness tells it apart.
        8 thinking_tokens: Option<u64>,
    }
}

/// What a model costs, in dollars for a million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// For those that it reads.
    pub input: f64,
    /// For those that it writes.
    pub output: f64,
    /// For those that it reads from a cache, if not `input`.
    #[serde(default)]
    pub cached: Option<f64>,
    /// For those that it writes to a cache, if not `input`.
    #[serde(default)]
    pub cache_write: Option<f64>,
}

internal!(
    #[doc(hidden)]
    impl Usage {
        /// The dollars at this price, if the tokens are known.
        fn priced_at(&self, price: &Price) -> Option<f64> {
            let cached = self.cached_tokens.unwrap_or(0);
            let written = self.cache_write_tokens.unwrap_or(0);
            let fresh = self
                .input_tokens?
                .saturating_sub(cached)
                .saturating_sub(written);
            let parts = [
                (fresh, price.input),
                (cached, price.cached.unwrap_or(price.input)),
                (written, price.cache_write.unwrap_or(price.input)),
                (self.output_tokens?, price.output),
            ];
            let sum: f64 = parts
                .iter()
                .map(|(tokens, price)| *tokens as f64 * price)
                .sum();
            Some(sum / TOKENS_IN_A_PRICE)
        }

        /// The sum is as certain as the less certain of the two, and names the later model.
        fn plus(self, more: Self) -> Self {
            let keeps_basis =
                self.cost == "unknown" || (self.cost == "estimated" && more.cost != "unknown");
            Self {
                input_tokens: add_known(self.input_tokens, more.input_tokens),
                output_tokens: add_known(self.output_tokens, more.output_tokens),
                cached_tokens: add_known(self.cached_tokens, more.cached_tokens),
                cache_write_tokens: add_known(self.cache_write_tokens, more.cache_write_tokens),
                thinking_tokens: add_known(self.thinking_tokens, more.thinking_tokens),
                usd: add_known(self.usd, more.usd),
                cost: if keeps_basis { self.cost } else { more.cost },
                model: more.model.or(self.model),
            }
        }

        /// What a running total has gained since it was `earlier`. One that is lower has started anew.
        fn since(self, earlier: &Self) -> Self {
            if self.input_tokens < earlier.input_tokens {
                return self;
            }
            let gain =
                |now: Option<u64>, then: Option<u64>| Some(now?.saturating_sub(then.unwrap_or(0)));
            Self {
                input_tokens: gain(self.input_tokens, earlier.input_tokens),
                output_tokens: gain(self.output_tokens, earlier.output_tokens),
                cached_tokens: gain(self.cached_tokens, earlier.cached_tokens),
                cache_write_tokens: gain(self.cache_write_tokens, earlier.cache_write_tokens),
                thinking_tokens: gain(self.thinking_tokens, earlier.thinking_tokens),
                usd: self
                    .usd
                    .map(|usd| (usd - earlier.usd.unwrap_or(0.0)).max(0.0)),
                ..self
            }
        }
    }
);

fn add_known<T: Add<Output = T>>(sum: Option<T>, more: Option<T>) -> Option<T> {
    match (sum, more) {
        (Some(sum), Some(more)) => Some(sum + more),
        (sum, more) => sum.or(more),
    }
}
