//! CARLA sends a struct as an array of its fields. Its decoder ignores surplus elements and keeps
//! defaults for missing ones, which is how builds with different fields talk to each other.

use serde::de::{Deserialize, Error, IgnoredAny, SeqAccess};

/// Implements `Deserialize` with a body that reads the leading elements of an array.
macro_rules! deserialize_array {
    ($name:ident $(<$param:ident>)?, |$seq:ident| $body:expr) => {
        impl<'de $(, $param: serde::Deserialize<'de>)?> serde::Deserialize<'de> for $name $(<$param>)? {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Visitor<V>(std::marker::PhantomData<V>);

                impl<'de $(, $param: serde::Deserialize<'de>)?> serde::de::Visitor<'de>
                    for Visitor<$name $(<$param>)?>
                {
                    type Value = $name $(<$param>)?;

                    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                        f.write_str(concat!("an array for ", stringify!($name)))
                    }

                    fn visit_seq<A: serde::de::SeqAccess<'de>>(
                        self,
                        mut elements: A,
                    ) -> Result<Self::Value, A::Error> {
                        let $seq = &mut elements;
                        let value = $body;
                        $crate::array::skip_rest(elements)?;
                        Ok(value)
                    }
                }

                deserializer.deserialize_seq(Visitor::<Self>(std::marker::PhantomData))
            }
        }
    };
}

/// Declares a struct that travels as an array of its fields.
macro_rules! array_struct {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)+ }
    ) => {
        #[derive(Clone, Debug, Default, PartialEq)]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)+ }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&($(&self.$field,)+), serializer)
            }
        }

        deserialize_array!($name, |seq| $name { $($field: $crate::array::or_default(seq)?,)+ });
    };
}

pub(crate) fn or_default<'de, T, A>(seq: &mut A) -> Result<T, A::Error>
where
    T: Deserialize<'de> + Default,
    A: SeqAccess<'de>,
{
    Ok(seq.next_element()?.unwrap_or_default())
}

pub(crate) fn required<'de, T, A>(seq: &mut A) -> Result<T, A::Error>
where
    T: Deserialize<'de>,
    A: SeqAccess<'de>,
{
    seq.next_element()?.ok_or_else(|| Error::custom("the array is too short"))
}

pub(crate) fn remaining<'de, T, A>(seq: &mut A) -> Result<Vec<T>, A::Error>
where
    T: Deserialize<'de>,
    A: SeqAccess<'de>,
{
    std::iter::from_fn(|| seq.next_element().transpose()).collect()
}

pub(crate) fn skip_rest<'de, A: SeqAccess<'de>>(mut seq: A) -> Result<(), A::Error> {
    while seq.next_element::<IgnoredAny>()?.is_some() {}
    Ok(())
}
