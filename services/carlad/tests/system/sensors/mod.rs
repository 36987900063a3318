//! Tests of sensors.
