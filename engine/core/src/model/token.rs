use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

use bincode::{Decode, Encode};
use siphasher::sip128::{Hasher128, SipHasher24};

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
        let mut hasher = SipHasher24::new_with_key(self.0.first_chunk().expect("a secret has 32 bytes"));
        hasher.write(&(u64::from(attempt.card) << 32 | u64::from(attempt.number)).to_le_bytes());
        hasher.write(actor.0.as_bytes());
        hasher.finish128().as_u128()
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
        let (Attempt { card, number }, mut mac) = (self.attempt, const_hex::Buffer::<16>::new());
        write!(f, "{card}.{number}.{}.{}", const_hex::encode(self.actor.as_str()), mac.format(&self.mac.to_be_bytes()))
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
            let mut parts = text.trim().splitn(4, '.');
            let (card, number, actor, mac) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
            Some(Self {
                attempt: Attempt { card: card.parse().ok()?, number: number.parse().ok()? },
                actor: Actor(str::from_utf8(&const_hex::decode(actor).ok()?).ok()?.into()),
                mac: u128::from_be_bytes(const_hex::decode_to_array(mac).ok()?),
            })
        };
        parse().ok_or_else(not_a_token)
    }
}
