"""What one request costs. It needs no journal, so that a store can price each request as it is appended."""
