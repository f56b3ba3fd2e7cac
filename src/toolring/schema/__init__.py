"""All walking and rewriting of JSON Schema."""
