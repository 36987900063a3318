//! Supervision, on made-up installs whose launcher runs the stand-in as CARLA's runs the engine.

mod attach;
mod commands;
mod diagnosis;
mod journal;
mod standin;
mod start;
mod stop;
mod survive;
mod watch;
