//! The XML, one child of the root at a time, so that a large town is never in memory as a tree.

use std::fmt::Display;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::{Error, Result};

const MAX_DEPTH: usize = 32;
/// In one road or junction.
const MAX_ELEMENTS: usize = 1_000_000;

#[derive(Debug)]
pub(crate) struct Element<'a> {
    tag: BytesStart<'a>,
    /// The file up to the end of the tag.
    before: &'a str,
    children: Vec<Element<'a>>,
    pub text: String,
}

/// Calls `visit` for each child of the `<OpenDRIVE>` element.
pub(crate) fn for_each_part<'a>(
    text: &'a str,
    mut visit: impl FnMut(&Element<'a>) -> Result<()>,
) -> Result<()> {
    let text = text.trim_start_matches('\u{feff}');
    let up_to = |position: u64| &text[..text.floor_char_boundary(position as usize)];
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut open, mut count) = (Vec::<Element>::new(), 0);
    loop {
        let event = reader.read_event().map_err(|cause| match open.is_empty() {
            true => Error::NotOpenDrive,
            false => invalid(up_to(reader.error_position()), format!("broken XML: {cause}")),
        })?;
        let before = up_to(reader.buffer_position());
        match (event, open.last_mut()) {
            (Event::Start(tag), None) if tag.name().0 != "OpenDRIVE" => {
                return Err(Error::NotOpenDrive);
            }
            (Event::Start(tag), _) => {
                open.push(Element { tag, before, children: Vec::new(), text: String::new() });
                count += 1;
                if open.len() > MAX_DEPTH {
                    let problem = format!("elements are nested more than {MAX_DEPTH} deep");
                    return Err(invalid(before, problem));
                }
                if count > MAX_ELEMENTS {
                    return Err(open[1].invalid(format!("has over {MAX_ELEMENTS} elements")));
                }
            }
            (Event::End(_), _) => match (open.pop(), open.as_mut_slice()) {
                (Some(part), [_]) => {
                    visit(&part)?;
                    count = 0;
                }
                (Some(child), [.., parent]) => parent.children.push(child),
                _ => return Ok(()),
            },
            (Event::Text(text), Some(element)) => element.text.push_str(text.trim()),
            (Event::CData(text), Some(element)) => element.text.push_str(text.trim()),
            (Event::Eof, Some(element)) => {
                let problem = format!("the file is cut off inside <{}>", element.name());
                return Err(invalid(before, problem));
            }
            (Event::Eof, None) => return Err(Error::NotOpenDrive),
            _ => {}
        }
    }
}

fn invalid(before: &str, problem: String) -> Error {
    // The problem quotes the file, which must neither flood nor steer a terminal.
    let shown = problem.chars().take(200).map(|it| if it.is_control() { '\u{fffd}' } else { it });
    Error::Invalid { line: 1 + before.matches('\n').count(), problem: shown.collect() }
}

impl<'a> Element<'a> {
    pub fn name(&self) -> &str {
        self.tag.name().0
    }

    pub fn all(&self) -> &[Self] {
        &self.children
    }

    pub fn children(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name() == name)
    }

    /// The children called `name` of the children called `group`.
    pub fn grouped(&self, group: &str, name: &str) -> impl Iterator<Item = &Self> {
        self.children(group).flat_map(move |group| group.children(name))
    }

    /// An attribute's value, which is empty if it is missing.
    pub fn word(&self, name: &str) -> Result<String> {
        let broken = |cause: &dyn Display| self.invalid(format!("has broken XML: {cause}"));
        let found = self.tag.try_get_attribute(name).map_err(|cause| broken(&cause))?;
        let Some(attribute) = found else { return Ok(String::new()) };
        let value = attribute.normalized_value(XmlVersion::Implicit1_0);
        // CARLA accepts a bare ampersand, which names of roads often have.
        Ok(value.as_ref().unwrap_or(&attribute.value).trim().into())
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        self.optional(name)?.ok_or_else(|| self.invalid(format!("needs the attribute {name}")))
    }

    pub fn optional(&self, name: &str) -> Result<Option<f64>> {
        let word = self.word(name)?;
        match word.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(Some(number)),
            _ if word.is_empty() => Ok(None),
            _ => Err(self.invalid(format!("needs a number such as 1.5 in {name}, not \"{word}\""))),
        }
    }

    /// The error for a problem of this element.
    pub fn invalid(&self, problem: impl Display) -> Error {
        invalid(self.before, format!("<{}> {problem}", self.name()))
    }
}
