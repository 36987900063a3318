//! Enums that users spell out on a command line or in a variable.

/// Text that names none of an option's values.
#[derive(Debug, thiserror::Error)]
#[error("{given:?} is not one of {}", known.join(", "))]
pub struct UnknownName {
    pub(crate) given: String,
    pub(crate) known: &'static [&'static str],
}

/// Gives an enum `Display`, and a `FromStr` that ignores case.
macro_rules! names {
    ($type:ty { $($variant:ident => $name:literal),+ $(,)? }) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $name),+ })
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::UnknownName;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                [$(($name, Self::$variant)),+]
                    .into_iter()
                    .find_map(|(name, value)| name.eq_ignore_ascii_case(text).then_some(value))
                    .ok_or_else(|| $crate::UnknownName { given: text.to_owned(), known: &[$($name),+] })
            }
        }
    };
}
pub(crate) use names;
