//! Finds, checks, launches, stops and diagnoses CARLA installs.
