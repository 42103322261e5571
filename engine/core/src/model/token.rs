use std::fmt;
use std::str::FromStr;

use bincode::{Decode, Encode};

use super::{Actor, CardId};
use crate::error::{Error, Result};

/// One numbered try at one card.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Encode,
    Decode,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Attempt {
    pub card: CardId,
    pub number: u32,
}

/// The right to report on one attempt. It can be passed around as text.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    attempt: Attempt,
    actor: Actor,
    mac: u128,
}

/// The key of every token. It lives outside the log, so reading the log grants nothing.
pub struct Secret(pub(crate) [u8; 32]);

impl Secret {
    pub fn issue(&self, attempt: Attempt, actor: &Actor) -> Token {
        Token { attempt, actor: actor.clone(), mac: self.mac(attempt, actor) }
    }

    pub fn check(&self, token: &Token) -> Result<Attempt> {
        if token.mac == self.mac(token.attempt, &token.actor) { Ok(token.attempt) } else { Err(not_a_token()) }
    }

    fn mac(&self, attempt: Attempt, actor: &Actor) -> u128 {
        let message = [&attempt.card.to_le_bytes()[..], &attempt.number.to_le_bytes(), actor.0.as_bytes()].concat();
        let hash = blake3::keyed_hash(&self.0, &message);
        u128::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }
}

impl Token {
    /// The card that it is for.
    pub fn card(&self) -> CardId {
        self.attempt.card
    }
}

internal! {
    impl Token {
        fn actor(&self) -> &Actor {
            &self.actor
        }

        fn attempt(&self) -> Attempt {
            self.attempt
        }
    }
}

fn not_a_token() -> Error {
    Error::refused("this token was not issued by this board").with_hint("pass the `token` of a claim exactly as given")
}

impl fmt::Display for Token {
    /// The actor is in hex, so that a token is safe in a header, a URL or a shell whatever its worker is called.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.", self.attempt.card, self.attempt.number)?;
        self.actor.0.bytes().try_for_each(|byte| write!(f, "{byte:02x}"))?;
        write!(f, ".{:032x}", self.mac)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Token({:?})", self.attempt)
    }
}

impl FromStr for Token {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let [card, number, actor, mac] = text.trim().split('.').collect::<Vec<_>>()[..] else { return None };
            let bytes = (0..actor.len()).step_by(2).map(|at| u8::from_str_radix(actor.get(at..at + 2)?, 16).ok());
            Some(Self {
                attempt: Attempt { card: card.parse().ok()?, number: number.parse().ok()? },
                actor: Actor(String::from_utf8(bytes.collect::<Option<_>>()?).ok()?.into()),
                mac: u128::from_str_radix(mac, 16).ok()?,
            })
        };
        parse().ok_or_else(not_a_token)
    }
}
