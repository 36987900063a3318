//! Learns a simulator's dialect without changing its world.

use serde::de::IgnoredAny;

use super::{Client, META};
use crate::dialect::{Calls, ReplayForm, RosSwitches};
use crate::{AttributeType, Definition, Dialect, Error, Result};

impl Client {
    /// What this simulator speaks. The first use asks it, which needs a running episode but no
    /// tick; the answer is then kept, and refined by the first world state.
    pub async fn dialect(&self) -> Result<Dialect> {
        // Boxed, or every call that depends on the dialect would carry the probes in its future.
        let learn = self.shared.dialect.get_or_try_init(|| Box::pin(self.learn()));
        let dialect = *self.within_deadline("the dialect probes", learn).await?;
        Ok(self.shared.layout.get().map_or(dialect, |&layout| dialect.with_observed(layout)))
    }

    async fn learn(&self) -> Result<Dialect> {
        let definitions = or_default_if_unknown(self.definitions().await)?;
        let (version, replay, recorder, spawn, by_stream, by_actor) = tokio::try_join!(
            async { or_default_if_unknown(self.version().await) },
            self.argument_count("replay_file"),
            self.argument_count("start_recorder"),
            self.argument_count("spawn_actor_with_parent"),
            self.argument_count(RosSwitches::ByStream.getter()),
            self.argument_count(RosSwitches::ByActor.getter()),
        )?;
        let calls = Calls {
            first_attribute_code: first_attribute_code(&definitions),
            replay: match replay {
                Some(6) => Some(ReplayForm::Plain),
                Some(7) => Some(ReplayForm::WithOffset),
                Some(9) => Some(ReplayForm::WithWeatherAndMap),
                _ => None,
            },
            recorder_flag: has_extra_argument(recorder, 3),
            spawn_socket: has_extra_argument(spawn, 5),
            ros_switches: match (by_stream, by_actor) {
                (_, Some(2)) => Some(RosSwitches::ByActor),
                (Some(2), _) => Some(RosSwitches::ByStream),
                _ => None,
            },
        };
        Ok(Dialect::recognize(calls, &definitions, &version))
    }

    /// How many arguments a method takes, metadata included. Called with none of its own, it is
    /// turned away before it runs, by an error that states the count.
    async fn argument_count(&self, method: &'static str) -> Result<Option<usize>> {
        match self.call_raw::<IgnoredAny>(method, (META,)).await {
            Err(Error::ArgumentCount { expected, .. }) => Ok(Some(expected)),
            other => or_default_if_unknown(other.map(|_| None)),
        }
    }
}

/// An unreadable answer gives the default. A refusal or a timeout stays an error, so that it is not
/// cached.
fn or_default_if_unknown<T: Default>(outcome: Result<T>) -> Result<T> {
    match outcome {
        Err(
            Error::UnknownMethod { .. }
            | Error::ArgumentCount { .. }
            | Error::Exception { .. }
            | Error::Undecodable { .. },
        ) => Ok(T::default()),
        other => other,
    }
}

fn has_extra_argument(count: Option<usize>, without: usize) -> Option<bool> {
    count.filter(|count| [without, without + 1].contains(count)).map(|count| count > without)
}

/// Every blueprint has a `role_name`, and it is always a string.
fn first_attribute_code(definitions: &[Definition]) -> Option<u8> {
    let role = definitions.iter().find_map(|definition| definition.attribute("role_name"))?;
    role.type_code.checked_sub(AttributeType::String as u8).filter(|&first| first <= 1)
}
