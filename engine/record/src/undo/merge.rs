//! Taking a change out of a text that has been edited since.

/// The three versions of one file.
pub struct Versions<'a> {
    pub before: &'a [u8],
    pub after: &'a [u8],
    pub now: &'a [u8],
}

/// `now` without the change from `before` to `after`. It is `None` unless all three are text and the
/// later edit is to other lines.
pub fn without_change(versions: &Versions) -> Option<Vec<u8>> {
    let Versions { before, after, now } = *versions;
    if [before, after, now]
        .iter()
        .any(|content| content.contains(&0))
    {
        return None;
    }
    diffy::merge_bytes(after, now, before).ok()
}
