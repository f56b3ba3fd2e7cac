"""What the adapters of all servers share: HTTP, streams, retries, and reading errors."""
