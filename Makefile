# Every target installs what it needs on Debian and Ubuntu, and names the packages elsewhere.

.PHONY: run test lint simulate chaos

# The built-in suite on every device here. A driver's failures are results, not an error of make's.
run:
	scripts/install-packages run
	cargo build --release --locked
	target/release/farm run $(ARGS) || [ $$? -le 2 ]

test:
	scripts/install-packages test
	cargo build --workspace --all-targets --locked
	cargo test --workspace --locked -- --test-threads 4

lint:
	scripts/install-packages lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	shellcheck .ci/run scripts/*

# The long forms of two of the tests.
simulate:
	FARM_SEEDS=100000 cargo test --release --locked -p farm-coordinator --lib simulation

chaos:
	scripts/install-packages test
	cargo build --workspace --all-targets --locked
	FARM_CHAOS_TESTS=10000 FARM_CHAOS_FAULTS=100 cargo test --workspace --locked --test end_to_end chaos
