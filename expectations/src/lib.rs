//! Reads and rewrites baseline, skips and flakes files in deqp-runner's formats.
