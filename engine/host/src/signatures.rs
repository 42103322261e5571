//! The signatures of webhooks, in GitHub's scheme and in that of Standard Webhooks.
//!
//! Both are an HMAC with SHA-256. GitHub signs the body alone. Standard Webhooks also signs the
//! delivery's id and its time, so an old delivery can be told from a new one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use relevo_core::{Error, Result, Time};
use ring::hmac;

const ID: &str = "webhook-id";
const TIMESTAMP: &str = "webhook-timestamp";
const SIGNATURE: &str = "webhook-signature";
const GITHUB_ID: &str = "x-github-delivery";
const GITHUB_SIGNATURE: &str = "x-hub-signature-256";

/// How far a delivery's time may be from ours, which is what the reference libraries allow.
const TOLERANCE_SECS: u64 = 300;

/// The headers that sign a body in both schemes.
pub fn headers_for(secret: &str, id: &str, body: &[u8]) -> [(&'static str, String); 5] {
    let timestamp = (Time::now().millis() / 1000).to_string();
    let standard = hmac::sign(&standard_key(secret), &signed_content(id, &timestamp, body));
    let github = hmac::sign(&key(secret.as_bytes()), body);
    [
        (ID, id.to_owned()),
        (TIMESTAMP, timestamp),
        (SIGNATURE, format!("v1,{}", BASE64.encode(standard))),
        (GITHUB_ID, id.to_owned()),
        (
            GITHUB_SIGNATURE,
            format!("sha256={}", const_hex::encode(github)),
        ),
    ]
}

/// The id of the delivery, if it is signed with this secret. `header` looks one up by its name.
pub fn verify<'a>(
    secret: &str,
    header: impl Fn(&str) -> Option<&'a str>,
    body: &[u8],
) -> Result<&'a str> {
    let required = |name: &str| {
        header(name)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| Error::refused(format!("the delivery has no header {name}")))
    };
    let wrong = || Error::refused("the delivery's signature is wrong");

    let Some(signatures) = header(SIGNATURE) else {
        let hex = required(GITHUB_SIGNATURE)?
            .strip_prefix("sha256=")
            .ok_or_else(wrong)?;
        let signature = const_hex::decode(hex).map_err(|_| wrong())?;
        hmac::verify(&key(secret.as_bytes()), body, &signature).map_err(|_| wrong())?;
        return required(GITHUB_ID);
    };

    let (id, timestamp) = (required(ID)?, required(TIMESTAMP)?);
    let content = signed_content(id, timestamp, body);
    // A sender that is changing its secret signs with both.
    let mut candidates = signatures
        .split(' ')
        .filter_map(|signature| BASE64.decode(signature.strip_prefix("v1,")?).ok());
    let expected = hmac::sign(&standard_key(secret), &content);
    // blake3 compares its hashes in constant time.
    if !candidates.any(|candidate| blake3::hash(&candidate) == blake3::hash(expected.as_ref())) {
        return Err(wrong());
    }
    let is_recent = timestamp
        .parse::<i64>()
        .is_ok_and(|sent| sent.abs_diff(Time::now().millis() / 1000) <= TOLERANCE_SECS);
    if !is_recent {
        return Err(Error::refused(
            "the delivery's time is more than five minutes from this server's",
        ));
    }
    Ok(id)
}

fn signed_content(id: &str, timestamp: &str, body: &[u8]) -> Vec<u8> {
    [format!("{id}.{timestamp}.").as_bytes(), body].concat()
}

/// Such a secret is in base 64, usually behind `whsec_`. Any other text is taken as it is.
fn standard_key(secret: &str) -> hmac::Key {
    key(&BASE64
        .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
        .unwrap_or_else(|_| secret.into()))
}

fn key(bytes: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, bytes)
}
