//! Parameters that refuse a value when it is set, as no later service call could.

use std::ops::Deref;

use r2r::{Parameter, ParameterValue, RosParams, indexmap::IndexMap};

/// A number of 0 or more, which may be given without a point.
#[derive(Clone, Copy, Default)]
pub struct NotNegative(pub f64);

/// A parameter that is read once, at the start.
#[derive(Clone, Default)]
pub struct Fixed<T>(pub T);

fn refusal(name: &str, advice: &str) -> r2r::Error {
    r2r::Error::ParameterValueConv { name: name.into(), msg: advice.into() }
}

impl NotNegative {
    fn parse(name: &str, value: &ParameterValue) -> r2r::Result<f64> {
        match *value {
            ParameterValue::Double(number) if number.is_finite() && number >= 0.0 => Ok(number),
            ParameterValue::Integer(number) if number >= 0 => Ok(number as f64),
            _ => Err(refusal(name, "use a number of 0 or more")),
        }
    }
}

impl RosParams for NotNegative {
    fn register_parameters(
        &mut self,
        name: &str,
        described: Option<Parameter>,
        all: &mut IndexMap<String, Parameter>,
    ) -> r2r::Result<()> {
        if let Some(given) = all.shift_remove(name) {
            self.0 = Self::parse(name, &given.value)?;
        }
        self.0.register_parameters(name, described, all)
    }

    fn get_parameter(&mut self, rest: &str) -> r2r::Result<ParameterValue> {
        self.0.get_parameter(rest)
    }

    fn set_parameter(&mut self, rest: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.0.set_parameter(rest, &ParameterValue::Double(Self::parse(rest, value)?))
    }

    fn check_parameter(&self, rest: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.0.check_parameter(rest, &ParameterValue::Double(Self::parse(rest, value)?))
    }
}

impl<T> Deref for Fixed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: RosParams> RosParams for Fixed<T> {
    fn register_parameters(
        &mut self,
        name: &str,
        described: Option<Parameter>,
        all: &mut IndexMap<String, Parameter>,
    ) -> r2r::Result<()> {
        // An actor's id is given as a number.
        if let (Some(given), Ok(ParameterValue::String(_))) =
            (all.get_mut(name), self.0.get_parameter(""))
            && let ParameterValue::Integer(number) = given.value
        {
            given.value = ParameterValue::String(number.to_string());
        }
        self.0.register_parameters(name, described, all)
    }

    fn get_parameter(&mut self, rest: &str) -> r2r::Result<ParameterValue> {
        self.0.get_parameter(rest)
    }

    fn set_parameter(&mut self, rest: &str, value: &ParameterValue) -> r2r::Result<()> {
        self.check_parameter(rest, value)
    }

    fn check_parameter(&self, rest: &str, _: &ParameterValue) -> r2r::Result<()> {
        Err(refusal(rest, "it is read at the start, so give it to a new bridge"))
    }
}
