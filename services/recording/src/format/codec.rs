//! Little-endian fields, and the change from Unreal's units and order to ours.

use super::Width;
use crate::{Error, Result, Rotation, Vector};

pub(super) const CENTIMETRES_PER_METRE: f64 = 100.0;

/// A value with a layout in the file.
pub(crate) trait Field: Sized {
    /// `None` when the input ends inside the value.
    fn decode(input: &mut Decoder<'_>) -> Option<Self>;
    fn encode(&self, output: &mut Encoder) -> Result<()>;
}

#[derive(Debug)]
pub(crate) struct Decoder<'a> {
    pub rest: &'a [u8],
    pub width: Width,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub fn get<T: Field>(&mut self) -> Option<T> {
        T::decode(self)
    }

    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    pub fn text_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.get::<u16>()?;
        self.take(length.into())
    }

    #[inline]
    fn component(&mut self) -> Option<f64> {
        match self.width {
            Width::F32 => self.get::<f32>().map(f64::from),
            Width::F64 => self.get(),
        }
    }

    /// A vector that the file holds multiplied by `scale`.
    #[inline]
    pub fn vector(&mut self, scale: f64) -> Option<Vector> {
        let (x, y, z) = (self.component()?, self.component()?, self.component()?);
        Some(Vector { x: x / scale, y: y / scale, z: z / scale })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Encoder {
    pub bytes: Vec<u8>,
    pub width: Width,
}

impl Encoder {
    pub fn put(&mut self, value: &impl Field) -> Result<()> {
        value.encode(self)
    }

    fn length(&mut self, what: &'static str, size: usize) -> Result<()> {
        let too_large = Error::TooLarge { what, size, limit: u16::MAX.into() };
        self.put(&u16::try_from(size).or(Err(too_large))?)
    }

    pub fn vector(&mut self, vector: Vector, scale: f64) -> Result<()> {
        [vector.x, vector.y, vector.z].into_iter().try_for_each(|component| match self.width {
            Width::F32 => self.put(&((component * scale) as f32)),
            Width::F64 => self.put(&(component * scale)),
        })
    }

    pub fn text(&mut self, text: &[u8]) -> Result<()> {
        self.length("a text", text.len())?;
        self.bytes.extend(text);
        Ok(())
    }

    pub fn packet(&mut self, id: u8, body: &impl Field) -> Result<()> {
        self.packet_with(id, |output| output.put(body))
    }

    pub fn raw_packet(&mut self, id: u8, body: &[u8]) -> Result<()> {
        self.put(&(id, body.len() as u32))?;
        self.bytes.extend(body);
        Ok(())
    }

    pub fn packet_with(
        &mut self,
        id: u8,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.put(&(id, 0_u32))?;
        let start = self.bytes.len();
        body(self)?;
        let size = (self.bytes.len() - start) as u32;
        self.bytes[start - size_of::<u32>()..start].copy_from_slice(&size.to_le_bytes());
        Ok(())
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field for $number {
            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Option<Self> {
                let (bytes, rest) = input.rest.split_first_chunk()?;
                input.rest = rest;
                Some(Self::from_le_bytes(*bytes))
            }

            fn encode(&self, output: &mut Encoder) -> Result<()> {
                output.bytes.extend(self.to_le_bytes());
                Ok(())
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, i32, i64, f32, f64);

impl Field for () {
    fn decode(_: &mut Decoder<'_>) -> Option<Self> {
        Some(())
    }

    fn encode(&self, _: &mut Encoder) -> Result<()> {
        Ok(())
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        Some((input.get()?, input.get()?))
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.put(&self.0)?;
        output.put(&self.1)
    }
}

impl Field for bool {
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        Some(input.get::<u8>()? != 0)
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.put(&u8::from(*self))
    }
}

impl Field for String {
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        Some(Self::from_utf8_lossy(input.text_bytes()?).into_owned())
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.text(self.as_bytes())
    }
}

impl<T: Field> Field for Vec<T> {
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        (0..input.get::<u16>()?).map(|_| input.get()).collect()
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.length("a list", self.len())?;
        self.iter().try_for_each(|item| output.put(item))
    }
}

/// A location or a size.
impl Field for Vector {
    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        input.vector(CENTIMETRES_PER_METRE)
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.vector(*self, CENTIMETRES_PER_METRE)
    }
}

impl Field for Rotation {
    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Option<Self> {
        let Vector { x: roll, y: pitch, z: yaw } = input.vector(1.0)?;
        Some(Self { pitch, yaw, roll })
    }

    fn encode(&self, output: &mut Encoder) -> Result<()> {
        output.vector(Vector { x: self.roll, y: self.pitch, z: self.yaw }, 1.0)
    }
}
