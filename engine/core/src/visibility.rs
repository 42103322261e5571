/// Makes the methods of an offered type public for sibling crates only, so that they stay out of the promised API.
macro_rules! internal {
    (impl $type:ty { $( $(#[$meta:meta])* fn $name:ident $(<$($generic:ident : $bound:path),*>)? ($($args:tt)*) $(-> $ret:ty)? $body:block )* }) => {
        #[cfg(feature = "hidden")]
        impl $type { $( $(#[$meta])* #[doc(hidden)] pub fn $name $(<$($generic: $bound),*>)? ($($args)*) $(-> $ret)? $body )* }
        #[cfg(not(feature = "hidden"))]
        impl $type { $( $(#[$meta])* pub(crate) fn $name $(<$($generic: $bound),*>)? ($($args)*) $(-> $ret)? $body )* }
    };
}
