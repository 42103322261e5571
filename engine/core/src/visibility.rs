//! Methods of offered types that only Relevo's own crates may call.

/// Makes the methods in an `impl` block public with the feature `hidden`, and private to this crate
/// without it, so that they stay out of the promised API.
///
/// Call it as `internal!(#[doc(hidden)] impl Type { … });`, and give the methods no visibility.
/// Only in this form does rustfmt format them: it skips a macro with curly brackets, and without
/// the attribute it mistakes `impl Type` for a type.
macro_rules! internal {
    (#[doc(hidden)] impl $type:ty {$(
        $(#[$meta:meta])*
        fn $name:ident $(<$($generic:ident: $bound:path),*>)? ($($args:tt)*) $(-> $ret:ty)?
        $body:block
    )*}) => {
        #[cfg(feature = "hidden")]
        impl $type {$(
            $(#[$meta])*
            #[doc(hidden)]
            pub fn $name $(<$($generic: $bound),*>)? ($($args)*) $(-> $ret)? $body
        )*}

        #[cfg(not(feature = "hidden"))]
        impl $type {$(
            $(#[$meta])*
            pub(crate) fn $name $(<$($generic: $bound),*>)? ($($args)*) $(-> $ret)? $body
        )*}
    };
}
