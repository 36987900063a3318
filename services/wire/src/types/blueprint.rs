/// What an attribute's text stands for. Its code differs between builds: see [`crate::Dialect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum AttributeType {
    Bool,
    Int,
    Float,
    String,
    /// `r,g,b`.
    Color,
    /// Only on some UE5 source builds; the client of the 0.10.0 release refuses it.
    Vector,
}

array_struct! {
    /// One setting of a blueprint.
    pub struct Attribute {
        pub id: String,
        /// See [`crate::Dialect::attribute_type`].
        pub type_code: u8,
        /// The default.
        pub value: String,
        pub recommended: Vec<String>,
        pub is_modifiable: bool,
        pub restrict_to_recommended: bool,
    }
}

array_struct! {
    /// A blueprint: something that the simulator can spawn.
    pub struct Definition {
        /// Its position, from 1, in this server's list. Spawning goes by this alone.
        pub uid: u32,
        pub id: String,
        /// Separated by commas.
        pub tags: String,
        pub attributes: Vec<Attribute>,
    }
}

array_struct! {
    pub struct AttributeValue {
        pub id: String,
        pub type_code: u8,
        pub value: String,
    }
}

array_struct! {
    /// A blueprint with its attributes chosen.
    pub struct Description {
        pub uid: u32,
        pub id: String,
        pub attributes: Vec<AttributeValue>,
    }
}

/// Why an attribute cannot be set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AttributeError {
    #[error("{blueprint} has no attribute {attribute:?}")]
    Unknown { blueprint: String, attribute: String },
    #[error("attribute {attribute} of {blueprint} is fixed at {value:?}")]
    Fixed { blueprint: String, attribute: String, value: String },
    #[error("attribute {attribute} of {blueprint} must be one of: {}", allowed.join(", "))]
    NotAllowed { blueprint: String, attribute: String, allowed: Vec<String> },
}

impl Definition {
    pub fn attribute(&self, id: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.id == id)
    }

    /// Every attribute at its default, except for `overrides`.
    ///
    /// The type codes are the definition's own: the simulator silently drops a value that has
    /// another code.
    pub fn describe<K: AsRef<str>, V: AsRef<str>>(
        &self,
        overrides: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Description, AttributeError> {
        let mut description = Description::from(self);
        for (id, value) in overrides {
            let position = self.settable(id.as_ref(), value.as_ref())?;
            description.attributes[position].value = value.as_ref().to_owned();
        }
        Ok(description)
    }

    fn settable(&self, id: &str, value: &str) -> Result<usize, AttributeError> {
        let (blueprint, attribute) = (self.id.clone(), id.to_owned());
        let Some(position) = self.attributes.iter().position(|known| known.id == id) else {
            return Err(AttributeError::Unknown { blueprint, attribute });
        };
        let known = &self.attributes[position];
        let matches = |other: &String| other.eq_ignore_ascii_case(value);
        if matches(&known.value) {
            Ok(position)
        } else if !known.is_modifiable {
            Err(AttributeError::Fixed { blueprint, attribute, value: known.value.clone() })
        } else if known.restrict_to_recommended && !known.recommended.iter().any(matches) {
            let allowed = known.recommended.clone();
            Err(AttributeError::NotAllowed { blueprint, attribute, allowed })
        } else {
            Ok(position)
        }
    }
}

impl From<&Definition> for Description {
    /// Every attribute at its default.
    fn from(definition: &Definition) -> Self {
        let attributes = definition.attributes.iter().map(|attribute| AttributeValue {
            id: attribute.id.clone(),
            type_code: attribute.type_code,
            value: attribute.value.clone(),
        });
        Self { uid: definition.uid, id: definition.id.clone(), attributes: attributes.collect() }
    }
}

impl Description {
    /// The value of an attribute, such as `role_name`.
    pub fn attribute(&self, id: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|attribute| attribute.id == id);
        found.map(|attribute| attribute.value.as_str())
    }
}
