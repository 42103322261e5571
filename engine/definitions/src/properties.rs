//! The properties that Obsidian and its usual plugins add to any note.

const OF_OBSIDIAN: [&str; 12] = [
    "tags",
    "tag",
    "aliases",
    "alias",
    "cssclasses",
    "cssclass",
    "publish",
    "permalink",
    "image",
    "cover",
    "author",
    "source",
];
const OF_PLUGINS: [&str; 16] = [
    "id",
    "uid",
    "uuid",
    "date",
    "type",
    "status",
    "category",
    "categories",
    "related",
    "up",
    "parent",
    "links",
    "color",
    "sticker",
    "position",
    "pinned",
];
/// Plugins spell these in many ways, such as `date modified` and `banner_y`.
const WORDS_OF_PLUGINS: [&str; 12] = [
    "created",
    "creation",
    "modified",
    "modification",
    "updated",
    "edited",
    "banner",
    "icon",
    "obsidian",
    "excalidraw",
    "dg",
    "sr",
];

/// Whether this key says something about a note, and nothing to Relevo. Any other that is not ours is
/// still an error, since `cron` or `disabled` must not be passed over.
pub fn is_note_property(key: &str) -> bool {
    let key = key.to_lowercase();
    let has_word = |word: &&str| {
        key.split([' ', '-', '_']).any(|part| part == *word)
            || (word.len() > 4 && key.contains(word))
    };
    OF_OBSIDIAN.contains(&key.as_str())
        || OF_PLUGINS.contains(&key.as_str())
        || WORDS_OF_PLUGINS.iter().any(has_word)
}
