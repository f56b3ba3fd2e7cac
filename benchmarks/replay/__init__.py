"""Plays other projects' recordings of hosted services into the adapters. See benchmarks/README.md."""
