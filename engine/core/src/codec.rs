//! How stored types become bytes.
//!
//! bincode is positional: given one more field, it decodes old bytes into wrong values without an
//! error. So a stored struct is a list of `(tag, value)` pairs ended by tag 0, with default values
//! left out. Tags are never reused, and an unknown one means that a newer Relevo wrote it.
//!
//! `stored_struct!` and `stored_enum!` declare such types. `put` and `take` write and read any
//! value, and `seal` and `unseal` add a checksum to one.

use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use crate::error::{Error, ErrorKind, Result};

/// Bounds what a damaged length can make the decoder allocate.
const DECODE_LIMIT: usize = 1 << 30;
const CONFIG: Configuration<LittleEndian, Varint, Limit<DECODE_LIMIT>> =
    bincode::config::standard().with_limit();
const UNKNOWN_TAG: &str = "unknown tag";
const CHECKSUM_BYTES: usize = 8;

/// Lets bincode write to the end of a buffer that is used again.
struct Appender<'a>(&'a mut Vec<u8>);

impl bincode::enc::write::Writer for Appender<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }
}

/// Encodes a value at the end of `out`.
#[inline]
pub fn put(out: &mut Vec<u8>, value: &impl Encode) {
    bincode::encode_into_writer(value, Appender(out), CONFIG)
        .expect("encoding to memory cannot fail");
}

/// Encodes a value into a new buffer.
pub fn to_bytes(value: &impl Encode) -> Vec<u8> {
    let mut out = Vec::new();
    put(&mut out, value);
    out
}

/// Decodes one value from the front of `input`, and moves past it.
#[inline]
pub fn take<T: Decode<()>>(input: &mut &[u8]) -> Result<T> {
    match bincode::decode_from_slice(input, CONFIG) {
        Ok((value, used)) => {
            *input = &input[used..];
            Ok(value)
        }
        Err(DecodeError::Other(UNKNOWN_TAG) | DecodeError::UnexpectedVariant { .. }) => {
            Err(newer("an event"))
        }
        Err(error) => Err(Error::damaged(error)),
    }
}

/// The error for a store that holds `what`, which only a newer version knows.
pub fn newer(what: &str) -> Error {
    let message = format!("the store holds {what} written by a newer Relevo");
    Error::new(ErrorKind::Damaged, message)
        .of_newer_format()
        .with_hint("upgrade Relevo; the store was left as found")
}

/// Encodes a value with a checksum, for files and rows that are written without a sync, or that
/// nothing else vouches for.
pub fn seal(value: &impl Encode) -> Vec<u8> {
    let mut bytes = to_bytes(value);
    let sum = blake3::hash(&bytes);
    bytes.extend_from_slice(&sum.as_bytes()[..CHECKSUM_BYTES]);
    bytes
}

/// Decodes what `seal` made. `None` means that the bytes are not a sealed value of this type.
pub fn unseal<T: Decode<()>>(bytes: &[u8]) -> Option<T> {
    let (mut body, sum) = bytes.split_last_chunk::<CHECKSUM_BYTES>()?;
    if !blake3::hash(body).as_bytes().starts_with(sum) {
        return None;
    }
    // A value of another shape is as useless to the caller as a damaged one.
    take(&mut body).ok()
}

/// Whether a field with this value is left out of the stored bytes.
#[inline]
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Decoding in place, which spares a large struct several copies.
pub trait Fill {
    /// Sets the fields that the bytes name, and leaves the others as they are.
    fn fill<D: bincode::de::Decoder>(&mut self, decoder: &mut D) -> Result<(), DecodeError>;
}

/// The failure that `take` reports as the work of a newer version.
pub fn unknown_tag<T>() -> Result<T, DecodeError> {
    Err(DecodeError::Other(UNKNOWN_TAG))
}

/// Writes each `tag value` pair whose value is not the default, and then tag 0.
///
/// A value marked `=> large` is always written, because its default would cost more to build and
/// compare than the value does to write.
macro_rules! encode_fields {
    (@is_wanted $value:expr) => { !$crate::codec::is_default($value) };
    (@is_wanted $value:expr => large) => { true };
    ($encoder:ident $(, $tag:literal $value:expr $(=> $large:ident)?)*) => {{
        $(if encode_fields!(@is_wanted $value $(=> $large)?) {
            bincode::Encode::encode(&($tag as u8, $value), $encoder)?;
        })*
        bincode::Encode::encode(&0u8, $encoder)
    }};
}

/// Reads tagged fields up to tag 0, and builds an enum's variant from them.
///
/// A field marked `=> large` is an `Arc` around a stored struct, which is decoded in place.
macro_rules! decode_fields {
    (@value $decoder:ident) => { bincode::Decode::decode($decoder)? };
    (@value $decoder:ident => large) => {{
        let mut shared = std::sync::Arc::default();
        let value = std::sync::Arc::get_mut(&mut shared).expect("a new Arc has one owner");
        $crate::codec::Fill::fill(value, $decoder)?;
        shared
    }};
    ($decoder:ident, $($path:ident)::+ $(, $tag:literal $field:ident $(=> $large:ident)?)*) => {{
        $(let mut $field = None;)*
        // For a variant without fields, the first tag always ends the loop.
        #[allow(clippy::never_loop)]
        loop {
            match <u8 as bincode::Decode<C>>::decode($decoder)? {
                0 => break Ok($($path)::+ { $($field: $field.unwrap_or_default()),* }),
                $($tag => $field = Some(decode_fields!(@value $decoder $(=> $large)?)),)*
                _ => break $crate::codec::unknown_tag(),
            }
        }
    }};
}

/// Declares a struct that is stored as tagged fields. Each field is written `TAG name: Type,`. Its
/// JSON leaves out what is `Unsaid`.
macro_rules! stored_struct {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {$(
            $(#[$field_meta:meta])*
            $tag:literal $field:ident: $type:ty,
        )*}
    ) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $(#[$meta])*
        #[cfg_attr(not(feature = "internal"), non_exhaustive)]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(default, skip_serializing_if = "crate::model::Unsaid::is_unsaid")]
            pub $field: $type,
        )*}

        impl bincode::Encode for $name {
            fn encode<E: bincode::enc::Encoder>(
                &self,
                encoder: &mut E,
            ) -> Result<(), bincode::error::EncodeError> {
                encode_fields!(encoder $(, $tag &self.$field)*)
            }
        }

        impl $crate::codec::Fill for $name {
            fn fill<D: bincode::de::Decoder>(
                &mut self,
                decoder: &mut D,
            ) -> Result<(), bincode::error::DecodeError> {
                loop {
                    match bincode::Decode::decode(decoder)? {
                        0u8 => return Ok(()),
                        $($tag => self.$field = bincode::Decode::decode(decoder)?,)*
                        _ => return $crate::codec::unknown_tag(),
                    }
                }
            }
        }

        impl<C> bincode::Decode<C> for $name {
            fn decode<D: bincode::de::Decoder<Context = C>>(
                decoder: &mut D,
            ) -> Result<Self, bincode::error::DecodeError> {
                let mut value = Self::default();
                $crate::codec::Fill::fill(&mut value, decoder)?;
                Ok(value)
            }
        }

        bincode::impl_borrow_decode!($name);
    };
}

/// Declares an enum that is stored as a tag and tagged fields, and whose JSON names the variant in
/// `kind`. Each variant is written `TAG "kind" Name { TAG field: Type, … },`. A field whose type is
/// followed by `| large` is treated as `encode_fields!` and `decode_fields!` describe.
macro_rules! stored_enum {
    (
        $(#[$meta:meta])*
        pub enum $name:ident {$(
            $(#[$variant_meta:meta])*
            $variant_tag:literal $kind:literal $variant:ident {
                $($tag:literal $field:ident: $type:ty $(| $large:ident)?),*
            },
        )*}
    ) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        $(#[$meta])*
        #[serde(tag = "kind")]
        #[cfg_attr(not(feature = "internal"), non_exhaustive)]
        pub enum $name {$(
            $(#[$variant_meta])*
            #[serde(rename = $kind)]
            #[cfg_attr(not(feature = "internal"), non_exhaustive)]
            $variant {$(
                // The variant's own comment describes its fields.
                #[allow(missing_docs)]
                #[serde(default, skip_serializing_if = "crate::model::Unsaid::is_unsaid")]
                $field: $type,
            )*},
        )*}

        impl $name {
            /// Every `kind` that this version knows.
            pub const KINDS: &[&str] = &[$($kind),*];

            /// Its `kind` in JSON.
            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $kind,)*
                }
            }
        }

        impl bincode::Encode for $name {
            fn encode<E: bincode::enc::Encoder>(
                &self,
                encoder: &mut E,
            ) -> Result<(), bincode::error::EncodeError> {
                match self {
                    $(Self::$variant { $($field),* } => {
                        bincode::Encode::encode(&($variant_tag as u8), encoder)?;
                        encode_fields!(encoder $(, $tag $field $(=> $large)?)*)
                    })*
                }
            }
        }

        impl<C> bincode::Decode<C> for $name {
            fn decode<D: bincode::de::Decoder<Context = C>>(
                decoder: &mut D,
            ) -> Result<Self, bincode::error::DecodeError> {
                match <u8 as bincode::Decode<C>>::decode(decoder)? {
                    $($variant_tag => {
                        decode_fields!(decoder, Self::$variant $(, $tag $field $(=> $large)?)*)
                    })*
                    _ => $crate::codec::unknown_tag(),
                }
            }
        }

        bincode::impl_borrow_decode!($name);
    };
}

#[cfg(test)]
mod tests {
    use super::{seal, take, to_bytes, unseal};

    stored_struct! { pub struct Older { 1 title: String, 3 count: u32, } }
    stored_struct! { pub struct Newer { 1 title: String, 2 added: Option<String>, 3 count: u32, } }

    #[test]
    fn old_bytes_keep_their_meaning_when_a_field_is_added() {
        let bytes = to_bytes(&Older {
            title: "a".into(),
            count: 7,
        });
        let expected = Newer {
            title: "a".into(),
            added: None,
            count: 7,
        };
        assert_eq!(take::<Newer>(&mut &bytes[..]), Ok(expected));
    }

    #[test]
    fn a_field_from_the_future_is_refused_by_name() {
        let bytes = to_bytes(&Newer {
            added: Some("x".into()),
            ..Newer::default()
        });
        let error = take::<Older>(&mut &bytes[..]).unwrap_err();
        assert!(error.message().contains("newer Relevo"));
    }

    #[test]
    fn a_seal_notices_any_changed_byte() {
        let sealed = seal(&(7u32, "text"));
        assert_eq!(unseal(&sealed), Some((7u32, "text".to_owned())));
        for at in 0..sealed.len() {
            let mut changed = sealed.clone();
            changed[at] ^= 1;
            assert_eq!(unseal::<(u32, String)>(&changed), None);
        }
    }
}
