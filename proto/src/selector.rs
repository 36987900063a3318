//! Reads an actor's id or role from text.

use std::str::FromStr;

use crate::v1::{ActorSelector, actor_selector::By};

/// The text of a selector was blank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("give an actor's id, or its role, such as hero")]
pub struct EmptySelector;

impl By {
    /// An actor's id if the text is a number, and otherwise its role, letter for letter.
    pub fn id_or_role(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Role(text.into()), Self::Id)
    }
}

/// [`By::id_or_role`] of the trimmed text, which must not be blank.
impl FromStr for ActorSelector {
    type Err = EmptySelector;

    fn from_str(text: &str) -> Result<Self, EmptySelector> {
        let by = match text.trim() {
            "" => return Err(EmptySelector),
            text => By::id_or_role(text),
        };
        Ok(Self { by: Some(by) })
    }
}
