//! The tokens with which workers report on their attempts.
//!
//! A token names an attempt and an actor, and is signed with the board's secret, so checking one
//! needs no lookup. Its text is `CARD.ATTEMPT.ACTOR.SIGNATURE`, with the last two in hex. Every
//! claim and report handles one, which is why that text is built and read on the stack.

use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};
use siphasher::sip128::{Hasher128, SipHasher24};
use smallvec::SmallVec;

use super::actor::Actor;
use super::card::CardId;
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
    Serialize,
    Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "AttemptId"))]
pub struct Attempt {
    /// The card that it is an attempt at.
    pub card: CardId,
    /// Counts up from 1 for each card.
    pub number: u32,
}

/// The right to report on one attempt. It can be passed around as text.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    attempt: Attempt,
    actor: Actor,
    /// The signature of the other two.
    mac: u128,
}

/// The key of every token. It lives outside the log, so reading the log grants nothing.
pub struct Secret(pub(crate) [u8; 32]);

impl Secret {
    /// Makes the token with which `actor` reports on `attempt`.
    pub fn issue(&self, attempt: Attempt, actor: &Actor) -> Token {
        Token {
            attempt,
            actor: actor.clone(),
            mac: self.mac(attempt, actor),
        }
    }

    /// The token's attempt, if this secret signed it. The attempt may be over by now.
    pub fn check(&self, token: &Token) -> Result<Attempt> {
        if token.mac == self.mac(token.attempt, &token.actor) {
            Ok(token.attempt)
        } else {
            Err(not_a_token())
        }
    }

    fn mac(&self, attempt: Attempt, actor: &Actor) -> u128 {
        let key = self.0.first_chunk().expect("a secret has 32 bytes");
        let card_and_number = u64::from(attempt.card) << 32 | u64::from(attempt.number);
        let mut hasher = SipHasher24::new_with_key(key);
        hasher.write(&card_and_number.to_le_bytes());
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

internal!(
    #[doc(hidden)]
    impl Token {
        /// Who claimed the attempt.
        fn actor(&self) -> &Actor {
            &self.actor
        }

        /// The attempt that it names. Only [`Secret::check`] shows that the token is genuine.
        fn attempt(&self) -> Attempt {
            self.attempt
        }
    }
);

fn not_a_token() -> Error {
    Error::refused("this token was not issued by this board")
        .with_hint("pass the `token` of a claim exactly as given")
}

impl fmt::Display for Token {
    /// The actor is in hex, so that a token is safe in a header, a URL or a shell whatever its
    /// worker is called.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = SmallVec::<[u8; 128]>::new();
        for number in [self.attempt.card, self.attempt.number] {
            text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            text.push(b'.');
        }

        let actor = self.actor.as_str().as_bytes();
        let start = text.len();
        text.resize(start + 2 * actor.len(), 0);
        const_hex::encode_to_slice(actor, &mut text[start..]).map_err(|_| fmt::Error)?;
        text.push(b'.');

        let mut mac = const_hex::Buffer::<16>::new();
        text.extend_from_slice(mac.format(&self.mac.to_be_bytes()).as_bytes());
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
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
        parse_token(text.trim_ascii()).ok_or_else(not_a_token)
    }
}

/// Nobody types a token, so which part of one is malformed is of no use to say.
fn parse_token(text: &str) -> Option<Token> {
    let mut parts = text.as_bytes().splitn(4, |&byte| byte == b'.');
    let card = parse_number(parts.next()?)?;
    let number = parse_number(parts.next()?)?;
    let actor = parse_actor(parts.next()?)?;
    let mac = const_hex::decode_to_array(parts.next()?).ok()?;
    Some(Token {
        attempt: Attempt { card, number },
        actor,
        mac: u128::from_be_bytes(mac),
    })
}

fn parse_number(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn parse_actor(hex: &[u8]) -> Option<Actor> {
    let mut name = SmallVec::<[u8; 64]>::from_elem(0, hex.len() / 2);
    const_hex::decode_to_slice(hex, &mut name).ok()?;
    Some(Actor(str::from_utf8(&name).ok()?.into()))
}
