//! The cards of one request.
//!
//! A card is a wide struct, and a million of them would take a gigabyte. So past the size of a usual
//! batch they are kept encoded and compressed, a block at a time.

use std::borrow::Cow;

use super::spec::CardSpec;
use crate::codec;

const CARDS_IN_A_BLOCK: usize = 4096;

/// Cards that have passed `validate`. That is done on the caller's thread, because all callers
/// share the writer's.
#[derive(Clone, Debug, Default)]
pub struct ValidCards {
    blocks: Vec<Box<[u8]>>,
    /// Those after the last block.
    loose: Vec<CardSpec>,
}

impl ValidCards {
    /// For cards that are all in memory already, so that packing them would save nothing.
    pub(crate) fn unpacked(cards: Vec<CardSpec>) -> Self {
        Self {
            blocks: Vec::new(),
            loose: cards,
        }
    }

    /// Adds a card that has passed `validate`.
    pub(crate) fn push(&mut self, card: CardSpec) {
        self.loose.push(card);
        if self.loose.len() == CARDS_IN_A_BLOCK {
            let block = lz4_flex::compress_prepend_size(&codec::to_bytes(&self.loose));
            self.blocks.push(block.into());
            self.loose.clear();
        }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.blocks.len() * CARDS_IN_A_BLOCK + self.loose.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Cow<'_, CardSpec>> {
        let packed = self
            .blocks
            .iter()
            .flat_map(|block| unpack(block))
            .map(Cow::Owned);
        packed.chain(self.loose.iter().map(Cow::Borrowed))
    }

    /// The cards at these positions, each of which must be greater than the last.
    pub(crate) fn at(
        &self,
        positions: impl IntoIterator<Item = usize>,
    ) -> impl Iterator<Item = Cow<'_, CardSpec>> {
        let mut cards = self.iter();
        let mut next = 0;
        positions.into_iter().filter_map(move |position| {
            let card = cards.nth(position - next);
            next = position + 1;
            card
        })
    }
}

fn unpack(block: &[u8]) -> Vec<CardSpec> {
    let bytes = lz4_flex::decompress_size_prepended(block).expect("this process compressed it");
    codec::take(&mut &bytes[..]).expect("this process encoded it")
}
