//! How a card's field is declared.
//!
//! `card_spec!` takes one list of fields. From it come the struct, with its JSON and its stored
//! form, and the table `FIELDS`. Other crates read that table to make the options of the command
//! line, the keys of flows and imports, the schemas, and the arguments of MCP tools.

/// What a field holds, which decides how people may write it.
#[derive(Clone, Copy, PartialEq)]
pub enum FieldKind {
    /// One text.
    Text,
    /// Several texts. One text alone stands for a list of one.
    List,
    /// A list of cards, each by its id or its key.
    Cards,
    /// True or false.
    Switch,
    /// A whole number, from the first to the second.
    Whole(i64, i64),
    /// An amount of money.
    Dollars,
    /// A length of time, like `1h 30m`.
    Duration,
    /// A time, which may be written as a time of day or as a duration from now.
    Moment,
    /// Names with values, as a map or as a list of `NAME=VALUE`.
    Variables,
    /// A JSON Schema, as a map or as the text of its JSON.
    Schema,
    /// One of these words.
    Choice(&'static [&'static str]),
}

/// A field of a card that people can write.
#[derive(Clone, Copy)]
pub struct Field {
    /// Its key in JSON and YAML.
    pub name: &'static str,
    /// Its option in `add` and `edit`, without the dashes.
    pub flag: &'static str,
    /// What stands for its value in the help, like `PATH`.
    pub value: &'static str,
    /// What it holds.
    pub kind: FieldKind,
    /// Its description in the help and in schemas.
    pub help: &'static str,
    /// Whether the steps of a flow get the flow's value, unless they have their own.
    pub is_inherited: bool,
}

/// Describes how people write a field. `card_spec!` fills in the name and the help.
pub const fn option(flag: &'static str, value: &'static str, kind: FieldKind) -> Field {
    Field {
        name: "",
        flag,
        value,
        kind,
        help: "",
        is_inherited: false,
    }
}

impl Field {
    /// Makes a flow pass the field on to its steps.
    pub(super) const fn inherited(mut self) -> Self {
        self.is_inherited = true;
        self
    }
}

/// Declares `CardSpec` and `FIELDS` from one list. An entry has this form:
///
/// ```text
/// /// Its help
/// TAG name: Type => option("flag", "VALUE", Kind),
/// ```
///
/// An entry with no option is one that only the engine sets.
macro_rules! card_spec {
    (
        $(#[$meta:meta])*
        pub struct CardSpec {$(
            $(#[doc = $doc:literal])+
            $(#[serde($serde:meta)])?
            $tag:literal $name:ident: $type:ty $(=> $option:expr)?,
        )*}
    ) => {
        stored_struct! {
            $(#[$meta])*
            pub struct CardSpec {$(
                $(#[doc = $doc])+
                $(#[serde($serde)])?
                $tag $name: $type,
            )*}
        }

        /// The fields that people write, in the order in which the help lists them.
        pub const FIELDS: &[Field] = &{
            // A macro cannot repeat the lines of a comment inside the optional part of an entry,
            // so each comment is first joined into a constant with the name of its field.
            #[allow(dead_code, non_upper_case_globals)]
            mod help {
                $(pub const $name: &str = concat!($($doc),+).trim_ascii_start();)*
            }
            [$($(Field { name: stringify!($name), help: help::$name, ..$option },)?)*]
        };
    };
}
pub(super) use card_spec;
