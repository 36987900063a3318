//! What a simulator can spawn, and the checks that it would skip: it takes a bad value for 0.

use std::collections::BTreeMap;

use carlad_api::v1::ErrorReason;
use carlad_wire::{AttributeError, AttributeType, Definition, Description};

use super::Simulator;
use crate::{Error, Result, names::suggestion};

impl Simulator {
    pub(crate) async fn definitions(&self) -> Result<&[Definition]> {
        let fetch = || async { Ok::<_, Error>(self.client()?.definitions().await?) };
        Ok(self.definitions.get_or_try_init(fetch).await?)
    }

    /// A blueprint with some attributes set, ready to spawn.
    pub(crate) async fn describe(
        &self,
        blueprint: &str,
        attributes: &BTreeMap<String, String>,
    ) -> Result<Description> {
        let definitions = self.definitions().await?;
        let definition =
            definitions.iter().find(|known| known.id == blueprint).ok_or_else(|| {
                let hint = suggestion(blueprint, definitions.iter().map(|known| known.id.as_str()));
                let message = format!("{} has no blueprint {blueprint:?}{hint}", self.name);
                Error::new(ErrorReason::BlueprintNotFound, message)
            })?;
        let description = definition.describe(attributes).map_err(|error| {
            let known = definition.attributes.iter().map(|known| known.id.as_str());
            match &error {
                AttributeError::Unknown { attribute, .. } => {
                    Error::invalid(format!("{error}{}", suggestion(attribute, known)))
                }
                _ => Error::invalid(error.to_string()),
            }
        })?;

        let dialect = self.client()?.dialect().await?;
        for set in description.attributes.iter().filter(|set| attributes.contains_key(&set.id)) {
            let kind = dialect.attribute_type(set.type_code);
            if let Some(wanted) = kind.and_then(|kind| mismatch(kind, &set.value)) {
                return Err(Error::invalid(format!(
                    "attribute {} of {blueprint} is {:?}; give {wanted}",
                    set.id, set.value
                )));
            }
        }
        Ok(description)
    }
}

/// What the value should have been, if it is not of its type.
fn mismatch(kind: AttributeType, value: &str) -> Option<&'static str> {
    let number = |text: &str| text.trim().parse::<f32>().is_ok_and(f32::is_finite);
    let triple =
        |part: &dyn Fn(&str) -> bool| value.split(',').count() == 3 && value.split(',').all(part);
    let (fits, wanted) = match kind {
        AttributeType::Bool => {
            (["true", "false"].iter().any(|word| value.eq_ignore_ascii_case(word)), "true or false")
        }
        AttributeType::Int => (value.trim().parse::<i32>().is_ok(), "a whole number"),
        AttributeType::Float => (number(value), "a number, such as 0.5"),
        AttributeType::Color => (
            triple(&|part| part.trim().parse::<u8>().is_ok()),
            "red,green,blue, each from 0 to 255",
        ),
        AttributeType::Vector => (triple(&number), "three numbers with commas between"),
        AttributeType::String => return None,
    };
    (!fits).then_some(wanted)
}

#[cfg(test)]
mod tests {
    use super::{AttributeType::*, mismatch};

    #[test]
    fn values_that_carla_would_misread_are_caught() {
        for (kind, good, bad) in [
            (Bool, "True", "1"),
            (Int, "-8", "1e3"),
            (Float, "90", "0,5"),
            (Float, "1e-3", "nan"),
            (Color, "1, 2, 255", "1,2,256"),
        ] {
            assert_eq!(mismatch(kind, good), None, "{good}");
            assert!(mismatch(kind, bad).is_some(), "{bad}");
        }
    }
}
