"""Plays other projects' recordings of hosted services into the adapters. See docs/benchmarks.md."""
