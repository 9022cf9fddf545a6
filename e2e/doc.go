// Package e2e tests the built binary with real Spark, a real browser and real clients, and holds the
// benchmarks. "make test" and "make bench" install what it needs.
package e2e
