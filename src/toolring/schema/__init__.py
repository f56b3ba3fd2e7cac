"""All walking and rewriting of JSON Schema.

`walk` knows where a schema keeps its subschemas and how references resolve. The other modules build on it:

- `standard` brings a hand-written or generated schema into draft 2020-12. Calls are validated against this form.
- `portable` rewrites that form so that every provider accepts it.
- `simplified` reduces it further, for servers that understand few keywords.
- `strict` keeps what a hosted provider's structured output enforces.
- `grammar` keeps what constrained decoding should enforce.
- `coercion` converts a call's arguments to the types that the schema asks for.
- `summary` describes a schema in a few words, for error messages.
"""
