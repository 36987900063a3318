use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use bytes::Bytes;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::DecodeError;

/// Plain data that can be viewed at any address.
pub trait Record: FromBytes + IntoBytes + Immutable + KnownLayout + Unaligned + Copy {}

impl<T: FromBytes + IntoBytes + Immutable + KnownLayout + Unaligned + Copy> Record for T {}

/// Declares a [`Record`]. Its fields are packed: copy them, as they cannot be borrowed.
macro_rules! record {
    ($(#[$meta:meta])* $vis:vis struct $name:ident $fields:tt) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[derive(zerocopy::FromBytes, zerocopy::IntoBytes, zerocopy::Unaligned)]
        #[derive(zerocopy::Immutable, zerocopy::KnownLayout)]
        #[repr(C, packed)]
        $vis struct $name $fields
    };
}
pub(super) use record;

/// Shared bytes, viewed as a slice of `T`.
#[derive(Clone, PartialEq)]
pub struct Records<T> {
    bytes: Bytes,
    item: PhantomData<T>,
}

impl<T: Record> Records<T> {
    pub fn parse(bytes: Bytes) -> Result<Self, DecodeError> {
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(DecodeError::Length { what: "a list of records", len: bytes.len() });
        }
        Ok(Self { bytes, item: PhantomData })
    }

    /// The records as they are on the wire.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}

impl<T: Record> Deref for Records<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        <[T]>::ref_from_bytes(&self.bytes).expect("the length was checked on construction")
    }
}

impl<T: Record + Send + 'static> From<Vec<T>> for Records<T> {
    fn from(items: Vec<T>) -> Self {
        struct Owner<T>(Vec<T>);

        impl<T: Record> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                self.0.as_bytes()
            }
        }

        Self { bytes: Bytes::from_owner(Owner(items)), item: PhantomData }
    }
}

impl<T> fmt::Debug for Records<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Records({} bytes)", self.bytes.len())
    }
}

/// Reads a `T` off the front of `bytes`, which are part of `what`.
pub(super) fn take<T: FromBytes>(bytes: &mut Bytes, what: &'static str) -> Result<T, DecodeError> {
    let (value, _) =
        T::read_from_prefix(bytes).map_err(|_| DecodeError::Length { what, len: bytes.len() })?;
    bytes::Buf::advance(bytes, size_of::<T>());
    Ok(value)
}
