//! The options that choose actors of a recording.

use carlad_api::v1::{self, actor_selector::By, recorded_actor::Kind};
use carlad_recording::ActorKind;
use clap::Args;

#[derive(Debug, Args)]
#[command(next_help_heading = "Actors (by default vehicles and walkers)")]
pub struct Filter {
    /// An actor's recorded id or role name; may be repeated
    #[arg(long = "actor", value_name = "ID|ROLE")]
    actors: Vec<String>,
    /// vehicle, walker, traffic_light, traffic_sign, sensor or other; may be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<ActorKind>,
}

impl Filter {
    pub fn of_kinds(kinds: Vec<ActorKind>) -> Self {
        Self { actors: Vec::new(), kinds }
    }

    pub fn message(self) -> Option<v1::RecordedActorFilter> {
        let mut filter = v1::RecordedActorFilter::default();
        for actor in self.actors {
            match By::id_or_role(&actor) {
                By::Id(id) => filter.ids.push(id),
                By::Role(role) => filter.roles.push(role),
            }
        }
        for kind in self.kinds {
            filter.push_kinds(Kind::from_str_name(&kind.name().to_uppercase()).unwrap_or_default());
        }
        Some(filter)
    }
}
