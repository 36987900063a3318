//! Run with `cargo fuzz run read -- -malloc_limit_mb=64 -timeout=10`.
#![no_main]

#[path = "../../tests/recording/exercise.rs"]
mod exercise;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| exercise::exercise(bytes));
