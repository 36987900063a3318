//! `carlad sensor`.

mod printer;
pub mod rig_file;
mod stream;

use anyhow::Result;
use carlad_api::v1;
use clap::{Args, Subcommand};

use crate::common::Common;

#[derive(Debug, Args)]
pub struct SensorArgs {
    #[command(subcommand)]
    command: SensorCommand,
}

#[derive(Debug, Subcommand)]
enum SensorCommand {
    /// Attach sensors, print a line for each frame, and remove them again
    Stream(stream::StreamArgs),
    /// List a server's sensor blueprints, or the attributes of one
    Blueprints {
        server: String,
        /// A blueprint's id, or the start of several, such as vehicle.
        #[arg(default_value = "sensor.")]
        prefix: String,
    },
}

impl SensorArgs {
    pub async fn run(self, common: &Common) -> Result<()> {
        match self.command {
            SensorCommand::Stream(args) => args.run(common).await,
            SensorCommand::Blueprints { server, prefix } => {
                blueprints(common, server, prefix).await
            }
        }
    }
}

async fn blueprints(common: &Common, server: String, prefix: String) -> Result<()> {
    let request = v1::ListBlueprintsRequest { server, prefix: prefix.clone() };
    let found = common.client()?.sensors().list_blueprints(request).await?.into_inner().blueprints;
    anyhow::ensure!(
        !found.is_empty(),
        "no blueprint's id starts with {prefix:?}; leave it out to list the sensors"
    );
    let Some(one) = found.iter().find(|blueprint| blueprint.id == prefix) else {
        return common.output().table(&found, ["BLUEPRINT", "ATTRIBUTES"], |blueprint| {
            [blueprint.id.clone(), blueprint.attributes.len().to_string()]
        });
    };
    common.output().table(&one.attributes, ["ATTRIBUTE", "TYPE", "DEFAULT", "ALLOWED"], |it| {
        let allowed = match (it.modifiable, it.restricted) {
            (false, _) => "fixed".into(),
            (true, true) => it.recommended_values.join(", "),
            (true, false) => "any".into(),
        };
        [it.id.clone(), it.r#type.clone(), it.default_value.clone(), allowed]
    })
}
