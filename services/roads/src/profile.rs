//! Values that change along a road: cubics, and lists of records of which each holds until the next.

use crate::Result;
use crate::xml::Element;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cubic([f64; 4]);

impl Cubic {
    pub const IDENTITY: Self = Self([0.0, 1.0, 0.0, 0.0]);

    /// Reads the attributes `a` to `d`, each followed by `suffix`. A missing one is zero.
    pub fn read(element: &Element, suffix: &str) -> Result<Self> {
        let mut terms = [0.0; 4];
        for (term, letter) in terms.iter_mut().zip('a'..) {
            *term = element.optional(&format!("{letter}{suffix}"))?.unwrap_or(0.0);
        }
        Ok(Self(terms))
    }

    pub fn at(self, x: f64) -> f64 {
        let [a, b, c, d] = self.0;
        a + x * (b + x * (c + x * d))
    }

    pub fn slope(self, x: f64) -> f64 {
        let [_, b, c, d] = self.0;
        b + x * (2.0 * c + x * 3.0 * d)
    }
}

/// Records, each with the `s` at which it starts.
#[derive(Debug)]
pub(crate) struct Profile<T>(Vec<(f64, T)>);

impl<T> Default for Profile<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Profile<T> {
    /// Reads elements that start at `base` plus their attribute `start`.
    pub fn read<'a>(
        elements: impl Iterator<Item = &'a Element<'a>>,
        (base, start): (f64, &str),
        mut record: impl FnMut(&'a Element<'a>) -> Result<T>,
    ) -> Result<Self> {
        let read = |element: &'a Element| {
            Ok((base + element.optional(start)?.unwrap_or(0.0), record(element)?))
        };
        let mut records = elements.map(read).collect::<Result<Vec<_>>>()?;
        records.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Self(records))
    }

    /// The record that holds at `s`, and how far past its start that is. The first also holds before it.
    pub fn at(&self, s: f64) -> Option<(&T, f64)> {
        let started = self.0.partition_point(|(start, _)| *start <= s);
        self.0.get(started.saturating_sub(1)).map(|(start, record)| (record, s - start))
    }

    /// Where records start, strictly between two distances.
    pub fn starts(&self, from: f64, to: f64) -> impl Iterator<Item = f64> {
        let later = &self.0[self.0.partition_point(|(start, _)| *start <= from)..];
        later.iter().map(|(start, _)| *start).take_while(move |start| *start < to)
    }

    /// Each record with the part of `from..to` in which it holds, which may be empty.
    pub fn spans(&self, from: f64, to: f64) -> impl Iterator<Item = (f64, f64, &T)> {
        let ends = self.0.iter().skip(1).map(|(start, _)| *start).chain([to]);
        let spans = self.0.iter().zip(ends);
        spans.map(move |((start, record), end)| (start.max(from), end.min(to), record))
    }
}

impl Profile<Cubic> {
    pub fn of_cubics<'a>(
        elements: impl Iterator<Item = &'a Element<'a>>,
        start: (f64, &str),
    ) -> Result<Self> {
        Self::read(elements, start, |element| Cubic::read(element, ""))
    }

    /// Zero if there is no record.
    pub fn value(&self, s: f64) -> f64 {
        self.at(s).map_or(0.0, |(cubic, past)| cubic.at(past))
    }
}
