use std::fmt;
use std::hash::Hasher;
use std::str::FromStr;

use bincode::{Decode, Encode};
use siphasher::sip128::{Hasher128, SipHasher24};
use smallvec::SmallVec;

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
        Token {
            attempt,
            actor: actor.clone(),
            mac: self.mac(attempt, actor),
        }
    }

    pub fn check(&self, token: &Token) -> Result<Attempt> {
        if token.mac == self.mac(token.attempt, &token.actor) {
            Ok(token.attempt)
        } else {
            Err(not_a_token())
        }
    }

    fn mac(&self, attempt: Attempt, actor: &Actor) -> u128 {
        let mut hasher =
            SipHasher24::new_with_key(self.0.first_chunk().expect("a secret has 32 bytes"));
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
    Error::refused("this token was not issued by this board")
        .with_hint("pass the `token` of a claim exactly as given")
}

impl fmt::Display for Token {
    /// The actor is in hex, so that a token is safe in a header, a URL or a shell whatever its worker is called.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut text, actor) = (SmallVec::<[u8; 128]>::new(), self.actor.as_str().as_bytes());
        for number in [self.attempt.card, self.attempt.number] {
            text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            text.push(b'.');
        }
        let start = text.len();
        text.resize(start + 2 * actor.len(), 0);
        const_hex::encode_to_slice(actor, &mut text[start..]).map_err(|_| fmt::Error)?;
        text.push(b'.');
        text.extend_from_slice(
            const_hex::Buffer::<16>::new()
                .format(&self.mac.to_be_bytes())
                .as_bytes(),
        );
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
        let parse = || {
            let mut parts = text.trim_ascii().as_bytes().splitn(4, |&byte| byte == b'.');
            let (card, number, actor, mac) =
                (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
            let (whole, mut name) = (
                |digits| str::from_utf8(digits).ok()?.parse().ok(),
                SmallVec::<[u8; 64]>::from_elem(0, actor.len() / 2),
            );
            const_hex::decode_to_slice(actor, &mut name).ok()?;
            Some(Self {
                attempt: Attempt {
                    card: whole(card)?,
                    number: whole(number)?,
                },
                actor: Actor(str::from_utf8(&name).ok()?.into()),
                mac: u128::from_be_bytes(const_hex::decode_to_array(mac).ok()?),
            })
        };
        parse().ok_or_else(not_a_token)
    }
}
