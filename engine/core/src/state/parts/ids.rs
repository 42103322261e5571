//! A compressed set of card ids that a snapshot can store. It is a roaring bitmap in all but name.

use std::ops::{Deref, DerefMut};

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};
use roaring::RoaringBitmap;

/// An ordered set of card ids. Ids are dense, so it takes about one bit for each card.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IdSet(RoaringBitmap);

impl Deref for IdSet {
    type Target = RoaringBitmap;

    fn deref(&self) -> &RoaringBitmap {
        &self.0
    }
}

impl DerefMut for IdSet {
    fn deref_mut(&mut self) -> &mut RoaringBitmap {
        &mut self.0
    }
}

impl Encode for IdSet {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        // This stores a run of consecutive ids as its two ends.
        let mut compact = self.0.clone();
        compact.optimize();
        let mut bytes = Vec::with_capacity(compact.serialized_size());
        compact
            .serialize_into(&mut bytes)
            .map_err(|_| EncodeError::Other("id set"))?;
        bytes.encode(encoder)
    }
}

impl<C> Decode<C> for IdSet {
    fn decode<D: Decoder<Context = C>>(decoder: &mut D) -> Result<Self, DecodeError> {
        let bytes = Vec::<u8>::decode(decoder)?;
        RoaringBitmap::deserialize_from(&bytes[..])
            .map(Self)
            .map_err(|_| DecodeError::Other("id set"))
    }
}
bincode::impl_borrow_decode!(IdSet);
